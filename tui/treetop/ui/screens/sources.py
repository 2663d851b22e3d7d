"""The sources screen."""

from treetop.ui.screens.base import LiveScreen


class SourcesScreen(LiveScreen):
    """To be written."""

    def __init__(self) -> None:
        super().__init__()
