"""Works out figures that take a pass over every call, without holding up the keys."""

import asyncio
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from treetop.api import AgentView
from treetop.reports.lines import Line
from treetop.ui.screens.base import LiveScreen

Result = TypeVar("Result")

ADDING_UP: Line = [("Adding up the calls…", "dim")]
"""What a screen shows in place of a result that is not ready."""

# Up to this many calls and tools, the work is done within the frame, so that nothing flickers.
_MOST_ITEMS_IN_A_FRAME = 1500
# An agent may have a row of its own, and a problem has to be wrapped.
_ITEMS_FOR_AN_AGENT_OR_PROBLEM = 25
# A rest after the work keeps figures that always change to about a tenth of a core.
_REST_FOR_EACH_SECOND_S = 10.0
_LONGEST_REST_S = 5.0


class Background(Generic[Result]):
    """Owns the latest result of one screen's heavy work, and decides when to do that work again.

    Only the screen's thread calls it. The work may run in another thread, so it must read nothing
    that the screen changes. A view is safe, since it never changes.
    """

    def __init__(self, screen: LiveScreen) -> None:
        self._screen = screen
        self._result: Result | None = None
        self._choices: object = None
        self._version: object = None
        self._next_work: Callable[[], Result] | None = None
        self._is_working = False
        self._is_resting = False

    def latest(
        self, choices: object, work: Callable[[], Result], about: AgentView | None = None
    ) -> Result | None:
        """Return the latest result for these choices, and start the work if that is out of date.

        New `choices`, such as another grouping or width, are answered as soon as possible, and
        there is None in the meantime. The screen is redrawn when a result arrives. The work reads
        the whole view, unless it is only `about` one agent and its subagents.
        """
        version = self._version_of(about)
        if choices != self._choices:
            self._choices = choices
            self._result = None
        elif version == self._version or self._is_working or self._is_resting:
            return self._result
        self._version = version
        if self._is_working:
            self._next_work = work
        elif self._item_count(about) <= _MOST_ITEMS_IN_A_FRAME:
            self._result = work()
        else:
            self._next_work = work
            self._is_working = True
            # The thread would compete with the frame that answers the key.
            self._screen.call_after_refresh(self._screen.run_worker, self._work_in_thread)
        return self._result

    def forget(self) -> None:
        """Let go of the result. The next call to `latest` works it out again."""
        self._result = None
        self._choices = object()

    async def _work_in_thread(self) -> None:
        """Do the work again for as long as new choices have come in while it ran."""
        began = time.monotonic()
        result = None
        while self._next_work is not None:
            work = self._next_work
            self._next_work = None
            result = await asyncio.to_thread(work)
        self._result = result
        self._is_working = False
        self._is_resting = True
        rest_s = (time.monotonic() - began) * _REST_FOR_EACH_SECOND_S
        self._screen.set_timer(min(rest_s, _LONGEST_REST_S), self._end_rest)
        self._screen.redraw()

    def _end_rest(self) -> None:
        self._is_resting = False
        self._screen.redraw()

    def _version_of(self, agent: AgentView | None) -> object:
        """Return what a result depends on. The clock counts only while some agent is at work."""
        state = self._screen.state
        if agent is not None:
            # A busy agent changes all the time, and once a second is enough for its whole past.
            return int(state.now) if agent.busy else agent
        second = int(state.now) if state.is_busy else None
        return state.view.trees, state.view.deleted_trees, state.view.problems, second

    def _item_count(self, agent: AgentView | None) -> int:
        state = self._screen.state
        if agent is not None:
            rows = agent.size
            figures = agent.total
        else:
            rows = sum(tree.size for tree in state.view.trees) + len(state.view.problems)
            figures = state.totals
        return rows * _ITEMS_FOR_AN_AGENT_OR_PROBLEM + figures.metered + figures.tool_calls
