"""Grouped figures, what-if pricing, and trees side by side."""

from treetop.api import canonical_model
from treetop.reports import cells
from treetop.reports.compare import Comparison, Side
from treetop.reports.group_tables import report_lines
from treetop.reports.groups import KEYS, Report
from treetop.reports.lines import Line, joined, local_time
from treetop.reports.rewards import Scoring
from treetop.reports.what_if import WhatIf
from treetop.ui.screens.base import Navigator, TextScreen
from treetop.ui.screens.menus import Menu

_GROUPINGS = (*KEYS, "model,effort")
# A report goes through every call, so it follows a live view only this often.
_REFRESH_S = 3
_MOST_COMPARED = 6


class ReportScreen(TextScreen):
    hints = (
        ("back", "back"),
        ("right", "group by"),
        ("what_if", "price on another model"),
        ("more", "more output"),
        ("less", "less"),
    )

    def __init__(self, navigator: Navigator) -> None:
        super().__init__(navigator)
        self._grouping = 0
        self._swaps: dict[str, str] = {}
        self._verbosity = 1.0
        self._lines: list[Line] = []
        self._drawn_for: object = None

    def act(self, action: str) -> bool:
        if action in ("left", "right"):
            self._grouping = (self._grouping + (1 if action == "right" else -1)) % len(_GROUPINGS)
            self.cursor = 0
        elif action in ("more", "less"):
            self._verbosity = max(
                0.1, round(self._verbosity + (0.1 if action == "more" else -0.1), 1)
            )
        elif action == "what_if":
            self._pick_source()
        else:
            return super().act(action)
        return True

    def draw(self, width: int, height: int) -> list[Line]:
        session, by = self.session, _GROUPINGS[self._grouping]
        key = (
            width,
            by,
            dict(self._swaps),
            self._verbosity,
            int(session.now) // _REFRESH_S,
            session.view.loading,
        )
        if key != self._drawn_for:
            imagining = self._swaps or self._verbosity != 1
            what_if = (
                WhatIf(session.runtime.catalogue, self._swaps, self._verbosity)
                if imagining
                else None
            )
            self._lines = report_lines(Report(session.view, by.split(","), what_if), width - 2)
            self._drawn_for = key
        names = _GROUPINGS if width >= 80 else (by,)
        tabs = [
            [(f" {name} ", "ink bold on_accent")] if name == by else [(name, "dim")]
            for name in names
        ]
        return [
            [(" by ", "dim"), *joined(tabs, " ")],
            [],
            *self.scrolled(self._lines, width, height - 2),
        ]

    def _pick_source(self) -> None:
        used = sorted(set(map(canonical_model, self.session.totals.models)))
        choices = {
            model: f"→ {self._swaps[model]}" if model in self._swaps else "" for model in used
        }
        choices |= {"*": "every model"} | (
            {"reset": "back to what really ran"} if self._swaps else {}
        )
        self.navigator.open(Menu(self.navigator, "price the calls of", choices, self._pick_target))

    def _pick_target(self, source: str) -> None:
        if source == "reset":
            self._swaps, self._verbosity = {}, 1.0
            return
        catalogue, now = self.session.runtime.catalogue, self.session.now
        used = sorted(set(map(canonical_model, self.session.totals.models)) - {source})
        prices = {model: catalogue.price(model) for model in (*used, *catalogue.models())}
        rates = {model: price.rates(now) for model, price in prices.items() if price is not None}
        choices = {model: cells.rates(each) for model, each in rates.items()}
        self.navigator.open(
            Menu(
                self.navigator,
                "as if they ran on",
                choices,
                lambda model: self._swaps.update({source: model}),
            )
        )


class CompareScreen(TextScreen):
    hints = (("back", "back"),)

    def __init__(self, navigator: Navigator, tree_id: str) -> None:
        super().__init__(navigator)
        self._id = tree_id

    def draw(self, width: int, height: int) -> list[Line]:
        view = self.session.view
        if len(view.trees) < 2:
            advice = " There is only one tree. Name more paths, or look further back with --since."
            return [[], [(advice, "dim")]]
        trees = sorted(reversed(view.trees), key=lambda tree: tree.id != self._id)[:_MOST_COMPARED]
        sides = [
            Side(f"{tree.label[:18]} {local_time(tree.started, '%H:%M')}", [tree]) for tree in trees
        ]
        title = [(" The selected tree, and the latest others against it", "dim")]
        return [
            title,
            [],
            *self.scrolled(
                Comparison(sides, self.session.now, Scoring()).lines(width - 2), width, height - 2
            ),
        ]
