"""The main screen."""

from treetop.api import AgentView
from treetop.reports import layout
from treetop.reports.lines import Line, crop, fit
from treetop.reports.rows import Row, flatten
from treetop.ui import panes
from treetop.ui.frame import box
from treetop.ui.screens.base import Navigator, Screen
from treetop.ui.screens.menus import SortMenu
from treetop.ui.screens.sources import nothing_found

# A tree that ended this long before treetop started lies below the others, and begins folded
# when there are more than a few rows.
_OLD_S, _FEW_ROWS = 900.0, 21
_PANES_WIDTH, _METERS_HEIGHT, _DETAIL_HEIGHT = 120, 30, 42


class TreeScreen(Screen):
    hints = (
        *(
            ("open", "open"),
            ("sort", "sort"),
            ("filter", "filter"),
            ("alerts", "alerts"),
            ("timeline", "timeline"),
        ),
        *(
            ("report", "report"),
            ("what_if", "what if"),
            ("next_alert", "next alert"),
            ("fold", "fold"),
        ),
        *(("own", "own share"), ("pause", "pause"), ("theme", "theme"), ("quit", "quit")),
    )

    def __init__(self, navigator: Navigator) -> None:
        super().__init__(navigator)
        self.sort: str | None = None
        self.shows_alerts = False
        self._descending = True
        self._query, self._typing = "", False
        self._folds: dict[str, bool] = {}
        self._selected: str | None = None
        self._rows: list[Row] = []
        self._rows_for: object = None
        self._layout: layout.Layout | None = None
        self._layout_for: object = None
        self._left = 1
        self._meters = panes.Meters(self.session)

    @property
    def selected(self) -> AgentView | None:
        rows = self._current_rows()
        return rows[min(self.cursor, len(rows) - 1)].agent if rows else None

    def draw(self, width: int, height: int) -> list[Line]:
        roomy = width >= _PANES_WIDTH and height >= _METERS_HEIGHT
        self.shows_alerts = roomy and height >= _DETAIL_HEIGHT and bool(self.session.view.trees)
        if not self.session.view.trees:
            return nothing_found(self.session, width, height)
        if not roomy:
            self._left = 1
            return self._table(width, height, 0)
        above = self._meters.lines(width)
        spare = height - len(above) - 3 - len(self._current_rows())
        below = (
            panes.details(self.session, self.selected, width, max(10, min(16, spare)))
            if self.shows_alerts
            else []
        )
        self._left, tall = 2, height - len(above) - len(below)
        table = self._table(width - 2, tall - 2, len(above) + 1)
        frame = box([("agents", "accent bold")], [], width, 2, self._note())
        return [
            *above,
            frame[0],
            *([("│", "faint"), *fit(line, width - 2), ("│", "faint")] for line in table),
            frame[1],
            *below,
        ]

    def prompt(self) -> Line | None:
        if not (self._typing or self._query):
            return None
        advice = (
            "  enter keeps it, esc clears it"
            if self._typing
            else f"  {len(self._rows)} rows; esc clears it"
        )
        return [
            (" / ", "accent bold"),
            (self._query, "bold"),
            ("▏" * self._typing, "accent"),
            (advice, "dim"),
        ]

    def type(self, key: str, character: str | None) -> bool:
        if not self._typing or key in ("up", "down"):
            return False
        if key in ("enter", "escape"):
            self._typing, self._query = False, self._query * (key == "enter")
        elif key == "backspace":
            self._query = self._query[:-1]
        elif character is not None and character.isprintable():
            self._query += character
        return True

    def act(self, action: str) -> bool:
        if action == "filter":
            self._typing = True
        elif action == "back":
            self._query = ""
        elif action == "sort":
            self.navigator.open(SortMenu(self.navigator, self.sort, self.sort_by))
        elif action == "reverse":
            self._descending = not self._descending
        elif action == "own":
            self.session.scene.own = not self.session.scene.own
        elif action in ("fold", "fold_all", "left", "right"):
            self._fold(action)
        else:
            return super().act(action)
        return True

    def move_to(self, index: int) -> None:
        self._count = len(rows := self._current_rows())
        super().move_to(index)
        self._selected = rows[self.cursor].agent.id if rows else None

    def click(self, x: int, y: int, *, double: bool) -> None:
        if y == self._first_y - 1 and self._layout is not None:
            self.sort_by(self._layout.column_at(x - self._left).key)
            return
        super().click(x, y, double=False)
        if self._rows and self.cursor == self.offset + y - self._first_y:
            if (
                0 <= x - self._left - len(self._rows[self.cursor].branch) < 2
                and self._rows[self.cursor].agent.children
            ):
                self._fold("fold")
            elif double:
                self.navigator.run("open")

    def sort_by(self, key: str | None) -> None:
        """The same column again reverses the order."""
        ascending_first = (
            key is not None
            and key not in ("now", "spark", "gauge")
            and (key == "hit" or self.session.columns[key].left_aligned)
        )
        self._descending = not self._descending if key == self.sort else not ascending_first
        self.sort, self._selected, self.cursor = key, None, 0

    def reveal(self, agent_id: str) -> None:
        self._folds.update((agent.id, False) for agent in self.session.lineage(agent_id)[1:])
        self._selected, self._rows_for = agent_id, None
        if all(row.agent.id != agent_id for row in self._current_rows()):
            self._query, self._selected = "", agent_id

    def _fold(self, action: str) -> None:
        if (agent := self.selected) is None:
            return
        folded = self._rows[self.cursor].folded
        if action == "fold_all":
            fold = not any(row.folded and not row.agent.event.minor for row in self._rows)
            self._folds = {
                each.id: fold
                for each in self.session.view.walk()
                if each.children and not each.event.minor
            }
            self._selected = self.session.lineage(agent.id)[-1].id if fold else agent.id
        elif action == "right" or (agent.children and not (action == "left" and folded)):
            self._folds[agent.id] = action == "left" or (action == "fold" and not folded)
        elif agent.parent is not None:
            self._selected = agent.parent
        self._rows_for = None

    def _is_old(self, tree: AgentView) -> bool:
        return (
            tree.parent is None
            and not tree.busy
            and tree.last_active < self.session.opened_at - _OLD_S
        )

    def _is_folded(self, agent: AgentView) -> bool:
        if agent.id in self._folds:
            return self._folds[agent.id]
        trees = self.session.view.trees
        crowding = (
            self._is_old(agent)
            and len(trees) > 1
            and sum(tree.size for tree in trees[: _FEW_ROWS + 1]) > _FEW_ROWS
        )
        return crowding or bool(agent.event.minor)

    def _sort_key(self, agent: AgentView) -> object:
        return self.session.columns[self.sort or "agent"].value(agent, self.session.scene)

    def _current_rows(self) -> list[Row]:
        session = self.session
        key = (
            session.view.trees,
            self._query,
            self.sort,
            self._descending,
            session.scene.own,
            self.sort and int(session.now),
        )
        if key != self._rows_for:
            trees = sorted(reversed(session.view.trees), key=self._is_old)
            sort_key = self._sort_key if self.sort else None
            self._rows = flatten(
                trees,
                is_folded=self._is_folded,
                query=self._query,
                sort_key=sort_key,
                descending=self._descending,
            )
            self._rows_for = key
            # The cursor follows its agent as rows come and go.
            found = (
                index for index, row in enumerate(self._rows) if row.agent.id == self._selected
            )
            self.cursor = next(found, min(self.cursor, max(0, len(self._rows) - 1)))
        return self._rows

    def _table(self, width: int, height: int, top: int) -> list[Line]:
        session, rows = self.session, self._current_rows()
        key = (
            width,
            self.sort,
            len(rows),
            int(session.now),
            session.view.loading,
            session.totals.metered.bit_length(),
        )
        if self._layout is None or key != self._layout_for:
            wanted = session.runtime.config.columns
            self._layout = layout.choose(
                session.columns, rows, session.scene, width - 2, wanted, self.sort
            )
            self._layout_for = key
        chosen = self._layout
        titles = chosen.titles(self.sort, self._descending)
        if session.scene.own:
            titles = [*crop(titles, 0, 6), ("own share", "accent bold"), *crop(titles, 15, width)]
        body = self.listing(
            len(rows),
            lambda index: chosen.row(rows[index], session.scene),
            width,
            height - 1,
            top + 1,
        )
        if not rows:
            body[0] = [(f" No agent matches {self._query!r}.", "dim")]
        return [[(" ", ""), *titles], *body]

    def _note(self) -> Line:
        order = (
            f"by {self.session.columns[self.sort].title.strip().lower()} · " if self.sort else ""
        )
        return [(f"{order}{min(self.cursor + 1, len(self._rows)):,} of {len(self._rows):,}", "dim")]
