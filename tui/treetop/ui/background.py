"""Works out figures that take a pass over every call, without holding up the keys."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from treetop.ui.screens.base import LiveScreen
from treetop.ui.state import UiState

Result = TypeVar("Result")

# Up to this many calls and tools, the work is done within the frame, so that nothing flickers.
_MOST_ITEMS_IN_A_FRAME = 3000
# An agent may have a row of its own, and a problem has to be wrapped.
_ITEMS_FOR_AN_AGENT_OR_PROBLEM = 25
_REST_S = 3.0


class Background(Generic[Result]):
    """Owns the latest result of one screen's heavy work, and decides when to do that work again.

    Only the screen's thread calls it. The work may run in another thread, so it must read nothing
    that the screen changes. A view is safe, since it never changes.
    """

    def __init__(self, screen: LiveScreen) -> None:
        self._screen = screen
        self._result: Result | None = None
        self._choices: object = None
        self._inputs: object = None
        self._is_working = False
        self._is_resting = False

    def latest(self, choices: object, work: Callable[[], Result]) -> Result | None:
        """Return the latest result, and start the work if that result is out of date.

        New `choices`, such as another grouping, are answered as soon as possible. A large view
        that keeps changing is followed every few seconds. The screen is redrawn for each result.
        """
        inputs = _inputs(self._screen.state)
        is_due = choices != self._choices or (inputs != self._inputs and not self._is_resting)
        if is_due and not self._is_working:
            self._choices = choices
            self._inputs = inputs
            self._start(work)
        return self._result

    def _start(self, work: Callable[[], Result]) -> None:
        if _item_count(self._screen.state) <= _MOST_ITEMS_IN_A_FRAME:
            self._result = work()
        else:
            self._is_working = True
            self._screen.run_worker(self._work_in_thread(work), description="figures")

    async def _work_in_thread(self, work: Callable[[], Result]) -> None:
        self._result = await asyncio.to_thread(work)
        self._is_working = False
        self._is_resting = True
        self._screen.set_timer(_REST_S, self._end_rest)
        self._screen.redraw()

    def _end_rest(self) -> None:
        self._is_resting = False
        self._screen.redraw()


def _inputs(state: UiState) -> tuple[object, ...]:
    """Return what a result depends on. The clock counts only while some agent is at work."""
    second = int(state.now) if state.is_busy else None
    return state.view.trees, state.view.deleted_trees, state.view.problems, second


def _item_count(state: UiState) -> int:
    agents = sum(tree.size for tree in state.view.trees)
    rows = agents + len(state.view.problems)
    return rows * _ITEMS_FOR_AN_AGENT_OR_PROBLEM + state.totals.metered + state.totals.tool_calls
