"""The agent screen."""

from treetop.ui.screens.base import LiveScreen


class AgentScreen(LiveScreen):
    """To be written."""

    def __init__(self, agent_id: str) -> None:
        super().__init__()
