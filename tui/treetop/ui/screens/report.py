"""The report screen."""

from treetop.ui.screens.base import LiveScreen


class ReportScreen(LiveScreen):
    """To be written."""

    def __init__(self, *, what_if: bool = False) -> None:
        super().__init__()
