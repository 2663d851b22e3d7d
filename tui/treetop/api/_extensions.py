"""The alert rules, notifiers and columns that plugins can register."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from treetop.api._alerts import Alert
from treetop.api._figures import Figures
from treetop.api._view import AgentView, View

CellStyle: TypeAlias = Literal["plain", "dim", "bold", "accent", "good", "warning", "critical"]
"""How a column's cell looks. The user's theme gives each style its colour."""


def no_alerts(agent: AgentView, now: float) -> Iterable[Alert]:
    """The `check` of a rule that only has a `check_all`."""
    return ()


class AlertRule(Struct, frozen=True, kw_only=True):
    """A rule that finds one kind of alert. Test it with `treetop.testing.run_rule`.

    Attributes:
        kind: The name of its alerts, by which the user can mute them.
        check: A function that takes an agent and the time in epoch seconds. It returns every alert
            that holds for the agent, and not only the new ones. It runs whenever the agent or one
            of its descendants changes, so a rule that compares siblings looks at `agent.children`.
            It must not block. If it raises, the rule is named under problems.
        timed: Whether `check` also runs each second while the agent or a descendant is busy.
        calm: Whether its alerts are news and not faults, so that `--fail-on any` leaves them out.
        check_all: A function for a rule about all trees together, which `for_all` makes. It takes
            a `View` with `now`, `trees`, `quotas`, `spent_today` and `spent_this_month`, and
            returns every alert that holds. It runs for each new view, which is at least every ten
            seconds, so it must be quick. `trees` and `quotas` are the same tuples while they have
            not changed.
    """

    kind: str
    check: Callable[[AgentView, float], Iterable[Alert]]
    timed: bool = False
    calm: bool = False
    check_all: Callable[[View], Iterable[Alert]] | None = None

    @classmethod
    def for_all(
        cls, kind: str, check_all: Callable[[View], Iterable[Alert]], *, calm: bool = False
    ) -> "AlertRule":
        """Return a rule that has only a `check_all`, and looks at no single agent."""
        return cls(kind=kind, check=no_alerts, check_all=check_all, calm=calm)


class Notifier(ABC):
    """Delivers alerts outside treetop. Test it with `treetop.testing.run_notifier`.

    Each notifier is called from one thread of its own, so a slow one delays nothing else.

    Attributes:
        name: The name under which its failures are listed.
    """

    name: str

    @abstractmethod
    def notify(self, alerts: Sequence[Alert]) -> None:
        """Deliver one or more alerts that have just fired.

        It may block. If it raises, the notifier is named under problems.
        """


class Column(Struct, frozen=True, kw_only=True):
    """A column of the agent tree. Test it with `treetop.testing.run_column`.

    The column is shown if there is room for it and some agent has a value.

    Attributes:
        key: The name by which the user chooses the column, or sorts by it.
        title: Its heading.
        width: Its width in characters.
        description: A few words that explain it in the help.
        value: A function that takes an agent and the figures that its row shows. It returns a
            number or a text, by which rows are sorted, or None if the agent has no value.
        format: A function that turns a value into the text of the cell. It never gets None.
        style: A function that turns a value into a `CellStyle`, to which the theme gives a colour.
            It never gets None.
        align: The side of the column that the heading and the cells keep to.
        timed: Whether `value` takes the time on show, in epoch seconds, as a third argument. The
            cell is then drawn again each second while any agent is busy, and otherwise twice a
            minute.
    """

    key: str
    title: str
    width: int
    description: str
    value: Callable[..., float | str | None]
    format: Callable[[Any], str] = str
    style: Callable[[Any], CellStyle] | None = None
    align: Literal["left", "right"] = "right"
    timed: bool = False

    def value_at(self, agent: AgentView, figures: Figures, now: float) -> float | str | None:
        """Call `value`, with the time if the column is timed."""
        if self.timed:
            return self.value(agent, figures, now)
        return self.value(agent, figures)
