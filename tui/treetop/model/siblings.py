"""The children of one agent, or the roots of the forest, in order and added up."""

from collections.abc import Collection
from math import inf
from operator import attrgetter

from msgspec import Struct

from treetop.api import AgentView, Figures
from treetop.api._figures import NO_FIGURES
from treetop.api._figures_sum import FiguresSum
from treetop.api._sums import add_sorted, remove_sorted
from treetop.model.changes import KEEP_SUMS_ABOVE, revise_sorted

_row_order = attrgetter("view.started", "sequence")


class Row(Struct, frozen=True, gc=False):
    """An agent's view, as it is listed among its siblings."""

    view: AgentView
    sequence: int
    """Keeps agents that started together in the order of their log."""
    first_logged: float
    """The earliest start, call or tool that a log gives for the subtree."""


class ChildSummary(Struct, frozen=True, gc=False):
    """All that a parent needs to know of its children. The defaults stand for no children."""

    size: int = 0
    busy: int = 0
    needing_user: int = 0
    """This and the two above count all descendants."""
    all_ended: bool = False
    any_silent: bool = False
    first_logged: float = inf
    last_active: float = 0.0
    latest_busy_start: float = -inf
    """When the youngest child started whose subtree is at work."""


class ChildSums:
    """Running sums over the rows of some children, and their parent's own figures."""

    def __init__(self, rows: Collection[Row]) -> None:
        self._figures = FiguresSum()
        self._own = NO_FIGURES
        self._children = 0
        self._size = 0
        self._busy = 0
        self._needing_user = 0
        self._ended = 0
        self._silent = 0
        self._first_logged: list[float] = []
        self._last_active: list[float] = []
        self._busy_starts: list[float] = []
        self.update((), rows)

    def update(self, removed: Collection[Row], added: Collection[Row]) -> None:
        """Take away some rows and add others."""
        for rows, sign, revise in ((removed, -1, remove_sorted), (added, 1, add_sorted)):
            views = [row.view for row in rows]
            doing = [view.activity.doing for view in views]
            self._children += sign * len(views)
            self._size += sign * sum(view.size for view in views)
            self._busy += sign * sum(view.busy for view in views)
            self._needing_user += sign * sum(view.needing_user for view in views)
            self._ended += sign * (doing.count("done") + doing.count("failed"))
            self._silent += sign * doing.count("silent")
            revise(self._first_logged, [row.first_logged for row in rows])
            revise(self._last_active, [view.last_active for view in views])
            revise(self._busy_starts, [view.started for view in views if view.busy])
        self._figures.update([row.view.total for row in removed], [row.view.total for row in added])

    def summary(self) -> ChildSummary:
        """Return what the children come to. There must be at least one."""
        return ChildSummary(
            size=self._size,
            busy=self._busy,
            needing_user=self._needing_user,
            all_ended=self._ended == self._children,
            any_silent=self._silent > 0,
            first_logged=self._first_logged[0],
            last_active=self._last_active[-1],
            latest_busy_start=self._busy_starts[-1] if self._busy_starts else -inf,
        )

    def total_with(self, own: Figures) -> Figures:
        """Return the figures of the children together with their parent's own."""
        if own is not self._own:
            self._figures.update([self._own], [own])
            self._own = own
        return self._figures.figures()


class Siblings:
    """Owns the rows of agents that share a parent, oldest first. Only the reader thread calls it.

    Changes are collected, and take effect together when the views or the sums are asked for.
    """

    __slots__ = ("_added", "_removed", "_rows", "_sums", "_views")

    def __init__(self) -> None:
        self._rows: tuple[Row, ...] = ()
        self._views: tuple[AgentView, ...] = ()
        self._removed: list[Row] = []
        self._added: dict[int, Row] = {}
        self._sums: ChildSums | None = None

    def add(self, row: Row) -> None:
        """List a row."""
        self._added[row.sequence] = row

    def remove(self, row: Row) -> None:
        """Take a listed row out."""
        if self._added.pop(row.sequence, None) is None:
            self._removed.append(row)

    def views(self) -> tuple[AgentView, ...]:
        """Return the views in order: the same tuple, if none has changed."""
        self._apply_changes()
        return self._views

    def sums(self) -> ChildSums:
        """Return the sums over all the rows."""
        self._apply_changes()
        sums = self._sums or ChildSums(self._rows)
        self._sums = sums if len(self._rows) > KEEP_SUMS_ABOVE else None
        return sums

    def _apply_changes(self) -> None:
        if not (self._removed or self._added):
            return
        self._rows = revise_sorted(self._rows, self._removed, self._added.values(), _row_order)
        self._views = tuple(map(attrgetter("view"), self._rows))
        if self._sums is not None:
            self._sums.update(self._removed, self._added.values())
        self._removed.clear()
        self._added.clear()
