"""A plugin that misbehaves in a real terminal, where Textual really draws and really exits."""

import base64

from tests.support.events import fan_out, write
from tests.support.plugins import install
from tests.support.terminal import Terminal

PLUGIN = """
    import threading

    def create(live):
        from textual.screen import Screen
        from textual.widget import Widget

        class Picture(Widget):
            def render_line(self, y):
                raise RuntimeError("no paint")

        class Gallery(Screen):
            def compose(self):
                yield Picture()

        return Gallery()

    @hookimpl
    def treetop_screens():
        yield PluginScreen(name="gallery", description="gallery", keys="P", create=create)

    @hookimpl
    def treetop_actions():
        yield Action(
            name="hang", description="hang", keys="H", run=lambda _: threading.Event().wait()
        )
"""


def test_a_broken_screen_and_a_hung_action_stop_nothing(tmp_path, log):
    install(tmp_path, "rough", PLUGIN)
    write(log, *fan_out(2))
    with Terminal(str(log), size=(120, 30), env={"PYTHONPATH": str(tmp_path)}) as terminal:
        terminal.shows("root", "w2")
        terminal.press("P")
        terminal.shows("plugin rough, gallery: failed", "w2")
        terminal.press("HHy")
        terminal.shows("still running", "clipboard: root")
        assert b"\x1b]52;c;" + base64.b64encode(b"root") in terminal.received
        terminal.press("!")
        terminal.shows("gallery: failed: RuntimeError: no paint")
        terminal.press("q")
        assert terminal.exit_status() == 0
