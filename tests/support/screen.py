"""Drives the real application through Textual's pilot, with no terminal."""

import asyncio
from contextlib import contextmanager

from tests.support.events import T0
from treetop.engine.runtime import Runtime, load_config
from treetop.ui.app import TreetopApp
from treetop.ui.state import UiState


def app_for(*paths):
    """The application on these logs, 100 seconds after T0."""
    runtime = Runtime(load_config())
    monitor = runtime.monitor(paths)
    monitor.clock = lambda: T0 + 100
    monitor.read_once()
    return TreetopApp(UiState(runtime, monitor))


class Driven:
    """A running application, with plain methods in place of the pilot's coroutines."""

    def __init__(self, runner, pilot):
        self.app = pilot.app
        self.pilot = pilot
        self.run = runner.run
        self.settle()

    def settle(self):
        self.run(self.pilot.pause())
        self.run(self.pilot.pause())
        return self

    def press(self, *keys):
        for key in keys:
            self.run(self.pilot.press(key))
            self.settle()
        return self

    def click(self, x, y, times=1):
        self.run(self.pilot.click(offset=(x, y), times=times))
        return self.settle()

    def call(self, function):
        """Call a function as the application itself would, and wait for what follows."""
        self.app.call_later(function)
        return self.settle()

    def lines(self):
        async def read():
            return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

        return self.run(read())

    def text(self):
        return "\n".join(self.lines())

    def selected(self):
        return next(line for line in self.lines() if "▌" in line)


@contextmanager
def driven(app, size=(80, 24)):
    """Run the application for the length of the block."""
    with asyncio.Runner() as runner:
        running = app.run_test(size=size)
        pilot = runner.run(running.__aenter__())
        try:
            yield Driven(runner, pilot)
        finally:
            runner.run(running.__aexit__(None, None, None))
