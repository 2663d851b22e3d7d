"""Which rows the main screen lists: the user's folds, filter and sort order, and the selection."""

from treetop.api import AgentView
from treetop.reports.rows import Row, flatten
from treetop.reports.search import AgentSearch
from treetop.ui.state import UiState

# A tree that ended this long before treetop started lies below the others. It also begins folded,
# if the rows would not otherwise fit on a small screen.
_OLD_AFTER_S = 900.0
_ROWS_ON_A_SMALL_SCREEN = 21
_DESCENDING_TEXT_COLUMNS = ("now", "spark", "gauge")


class Outline:
    """Owns what the user has folded, typed and sorted by. Only the screen's thread calls it.

    The selection is an agent's id, so the cursor follows that agent as rows come and go.
    """

    def __init__(self, state: UiState) -> None:
        self.sort: str | None = None
        self.descending = True
        self.query = ""
        self._state = state
        self._search = AgentSearch()
        self._folds: dict[str, bool] = {}
        self._selected_id: str | None = None
        self._cursor = 0
        self._rows: list[Row] = []
        self._rows_made_from: object = None

    @property
    def rows(self) -> list[Row]:
        self._update()
        return self._rows

    @property
    def cursor(self) -> int:
        self._update()
        return self._cursor

    @property
    def selected(self) -> AgentView | None:
        return self.rows[self._cursor].agent if self.rows else None

    def select(self, index: int) -> None:
        """Select one of the rows as they were last listed."""
        if index < len(self._rows):
            self._cursor = index
            self._selected_id = self._rows[index].agent.id

    def sort_by(self, key: str | None) -> None:
        """Sort by a column, or by start with None. The same column again reverses the order."""
        if key == self.sort:
            self.descending = not self.descending
        else:
            self.descending = not self._starts_ascending(key)
        self.sort = key
        self._selected_id = None
        self._cursor = 0

    def reveal(self, agent_id: str) -> None:
        """Select an agent. Its ancestors are unfolded, and a filter that hides it is cleared."""
        for ancestor in self._state.lineage(agent_id)[1:]:
            self._folds[ancestor.id] = False
        self._select_id(agent_id)
        if all(row.agent.id != agent_id for row in self.rows):
            self.query = ""

    def set_folded(self, folded: bool | None = None) -> None:
        """Fold or unfold the selected agent, or toggle it with None.

        Where there is nothing to fold, the selection goes to the parent instead.
        """
        agent = self.selected
        if agent is None:
            return
        was_folded = self._rows[self._cursor].folded
        if folded is None:
            folded = not was_folded
        if folded and (was_folded or not agent.children):
            self._select_id(agent.parent or agent.id)
        else:
            self._folds[agent.id] = folded
            self._select_id(agent.id)

    def toggle_all_folds(self) -> None:
        """Unfold every agent if any is folded, and otherwise fold them all."""
        agent = self.selected
        if agent is None:
            return
        folded = not any(row.folded and not row.agent.event.minor for row in self._rows)
        parents = (each for each in self._state.view.walk() if each.children)
        self._folds = {parent.id: folded for parent in parents if not parent.event.minor}
        self._select_id(self._state.lineage(agent.id)[-1].id if folded else agent.id)

    def _select_id(self, agent_id: str) -> None:
        self._selected_id = agent_id
        self._rows_made_from = None

    def _starts_ascending(self, key: str | None) -> bool:
        """Text starts at A, and the cache's hit rate at its worst. Other figures start high."""
        if key is None or key in _DESCENDING_TEXT_COLUMNS:
            return False
        return key == "hit" or self._state.columns[key].left_aligned

    def _update(self) -> None:
        state = self._state
        # A sorted figure, such as the burn, can change with time alone.
        second = int(state.now) if self.sort else None
        inputs = (
            state.view.trees,
            self.query,
            self.sort,
            self.descending,
            state.context.own,
            second,
        )
        if inputs == self._rows_made_from:
            return
        self._rows_made_from = inputs
        self._rows = flatten(
            sorted(reversed(state.view.trees), key=self._lies_below),
            is_folded=self._is_folded,
            kept_ids=self._search.ids_to_keep(state.view.trees, self.query),
            sort_key=self._sort_value if self.sort else None,
            descending=self.descending,
        )
        self._cursor = self._index_of_selection()

    def _index_of_selection(self) -> int:
        if self._selected_id is not None:
            for index, row in enumerate(self._rows):
                if row.agent.id == self._selected_id:
                    return index
        return max(0, min(self._cursor, len(self._rows) - 1))

    def _sort_value(self, agent: AgentView) -> object:
        return self._state.columns[self.sort or "agent"].value(agent, self._state.context)

    def _lies_below(self, tree: AgentView) -> bool:
        """An open session stays among the upper rows, however long it has been left alone."""
        return not tree.alive and self._is_old(tree)

    def _is_old(self, agent: AgentView) -> bool:
        if agent.parent is not None or agent.busy or agent.needing_user:
            return False
        return agent.last_active < self._state.opened_at - _OLD_AFTER_S

    def _is_folded(self, agent: AgentView) -> bool:
        if agent.id in self._folds:
            return self._folds[agent.id]
        return bool(agent.event.minor) or (self._is_old(agent) and self._is_crowded())

    def _is_crowded(self) -> bool:
        trees = self._state.view.trees[: _ROWS_ON_A_SMALL_SCREEN + 1]
        return len(trees) > 1 and sum(tree.size for tree in trees) > _ROWS_ON_A_SMALL_SCREEN
