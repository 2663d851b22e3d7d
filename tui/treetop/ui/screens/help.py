"""The help screen."""

from treetop.ui.screens.base import LiveScreen


class HelpScreen(LiveScreen):
    """To be written."""

    def __init__(self) -> None:
        super().__init__()
