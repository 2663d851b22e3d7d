"""What plugins register, apart from providers, prices, themes and commands."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from treetop.api._alerts import Alert
from treetop.api._figures import Figures
from treetop.api._view import AgentView


class AlertRule(Struct, frozen=True, kw_only=True):
    """Finds one kind of alert.

    `check(agent, now)` runs for an agent whenever it or a descendant changes, so a rule that compares
    siblings looks at `agent.children`. It gives every alert that holds, not only the new ones.
    """

    kind: str
    check: Callable[[AgentView, float], Iterable[Alert]]
    timed: bool = False
    """Also run it each second while the agent or a descendant is busy."""


class Notifier(ABC):
    """Carries alerts elsewhere, in a thread of its own."""

    name: str

    @abstractmethod
    def notify(self, alerts: Sequence[Alert]) -> None:
        """Deliver alerts that have just fired. It may block; an exception is named under problems."""


class Column(Struct, frozen=True, kw_only=True):
    """A column of the tree. It shows where there is room and some agent has a value."""

    key: str
    title: str
    width: int
    description: str
    value: Callable[[AgentView, Figures], float | str | None]
    """Given the agent and the figures that its row shows. Rows are sorted by it."""
    format: Callable[[Any], str] = str
