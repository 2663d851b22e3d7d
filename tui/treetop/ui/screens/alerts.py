"""The alerts screen."""

from treetop.ui.screens.base import LiveScreen


class AlertsScreen(LiveScreen):
    """To be written."""

    def __init__(self) -> None:
        super().__init__()
