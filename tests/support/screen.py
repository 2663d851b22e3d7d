"""Drives the screens without a terminal."""

from tests.support.events import T0
from treetop.engine.runtime import Runtime, load_config
from treetop.reports.lines import plain
from treetop.ui.app import TreetopApp
from treetop.ui.screens.stack import Stack
from treetop.ui.session import Session


def app_for(*paths):
    runtime = Runtime(load_config())
    monitor = runtime.monitor(paths)
    monitor.clock = lambda: T0 + 100
    monitor.read_once()
    return TreetopApp(Session(runtime, monitor))


class Screen:
    def __init__(self, app, size=(80, 24)):
        self.session, self.size = app.session, size
        self.stack = Stack(self.session, {})
        self.session.pull()

    def press(self, *keys):
        for key in keys:
            self.lines()
            self.stack.press(key, key if len(key) == 1 else None)
        return self

    def click(self, x, y, double=False):
        self.lines()
        self.stack.click(x, y, double=double)
        return self

    def lines(self):
        return list(map(plain, self.stack.draw(*self.size)))

    def text(self):
        return "\n".join(self.lines())

    def selected(self):
        return next(line for line in self.lines() if "▌" in line)
