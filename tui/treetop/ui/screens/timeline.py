"""The timeline screen."""

from treetop.ui.screens.base import LiveScreen


class TimelineScreen(LiveScreen):
    """To be written."""

    def __init__(self, tree_id: str) -> None:
        super().__init__()
