"""A row of tabs that the screen's keys go through."""

from collections.abc import Sequence

from textual.containers import Container
from textual.message import Message
from textual.widgets import Tab, Tabs


class TabBar(Container):
    """Owns which of some labels is chosen, and shows them as Textual's `Tabs`.

    The tabs come just after the screen's first frame, which they would make half as slow again.
    """

    DEFAULT_CSS = "TabBar { height: 2; }"

    class Changed(Message):
        """The user has chosen another label."""

    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__()
        self.chosen = labels[0]
        self._ids = {label: f"tab-{index}" for index, label in enumerate(labels)}
        self._mounted_tabs: Tabs | None = None

    def step(self, places: int) -> None:
        """Choose a label further to the right, or to the left if `places` is negative."""
        labels = list(self._ids)
        self._choose(labels[(labels.index(self.chosen) + places) % len(labels)])

    def on_mount(self) -> None:
        self.call_after_refresh(self._mount_tabs)

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        # The message may be older than the last key.
        if self._mounted_tabs is not None and event.tab.id == self._mounted_tabs.active:
            self._choose(event.tab.label_text)

    async def _mount_tabs(self) -> None:
        if not self.is_attached:
            return
        tabs = Tabs(*(Tab(label, id=tab_id) for label, tab_id in self._ids.items()))
        tabs.can_focus = False
        await self.mount(tabs)
        self._mounted_tabs = tabs
        tabs.active = self._ids[self.chosen]

    def _choose(self, label: str) -> None:
        if label != self.chosen:
            self.chosen = label
            if self._mounted_tabs is not None:
                self._mounted_tabs.active = self._ids[label]
            self.post_message(self.Changed())
