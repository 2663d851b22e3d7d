"""A pane with a border, for a row of panes."""

from treetop.ui.widgets.pane import Pane


class Box(Pane):
    """A bordered pane that is as tall as its row, and takes some shares of the row's width."""

    def __init__(self, shares: int) -> None:
        super().__init__(classes="boxed")
        self.styles.width = f"{shares}fr"
        # The stylesheet makes every pane as tall as its lines, and outranks `DEFAULT_CSS`.
        self.styles.height = "100%"
