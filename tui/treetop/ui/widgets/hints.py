"""The line of key hints at the bottom of every screen."""

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Footer

# A hint has a space after its key, and a margin after its description.
_SPACING = 3
_ALWAYS_SHOWN = ("help", "command_palette")


class Hints(Footer):
    """Textual's footer, without the hints that do not fit, which it would cut in mid-word."""

    def __init__(self) -> None:
        super().__init__(compact=True, show_command_palette=False)
        self._composed_for: object = None

    def bindings_changed(self, screen: Screen[object]) -> None:
        """Textual mounts every hint anew at each change of focus, though most change nothing."""
        shown = [
            (active.binding, active.enabled)
            for active in screen.active_bindings.values()
            if active.binding.show
        ]
        wanted = (self.app.size.width, shown)
        if wanted != self._composed_for and self.app.app_focus:
            self._composed_for = wanted
            super().bindings_changed(screen)

    def compose(self) -> ComposeResult:
        hints = list(super().compose())
        kept = [hint for hint in hints if getattr(hint, "action", "") in _ALWAYS_SHOWN]
        room = self.app.size.width - sum(map(_width, kept))
        for hint in hints:
            if hint not in kept and _width(hint) <= room:
                room -= _width(hint)
                yield hint
        yield from kept

    def on_mount(self) -> None:
        self.screen.refresh_bindings()

    def on_resize(self) -> None:
        self.screen.refresh_bindings()


def _width(hint: object) -> int:
    text = getattr(hint, "key_display", "") + getattr(hint, "description", "")
    return cell_len(text) + _SPACING
