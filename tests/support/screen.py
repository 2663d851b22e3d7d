"""Drives the real application through Textual's pilot, with no terminal."""

import asyncio
from contextlib import contextmanager

from tests.support.events import T0
from treetop.engine.runtime import Runtime, load_config
from treetop.ui.app import TreetopApp
from treetop.ui.state import UiState

# This only keeps a broken test from hanging.
_PATIENCE_S = 60


def app_for(*paths):
    """The application on these logs, 100 seconds after T0."""
    runtime = Runtime(load_config())
    monitor = runtime.monitor(paths)
    monitor.keeps_details = True
    monitor.clock = lambda: T0 + 100
    monitor.keeps_details = True
    monitor.read_once()
    return TreetopApp(UiState(runtime, monitor))


async def settle(pilot):
    """Wait until the application has nothing left to do, however slow the machine is.

    The pilot's own pause guesses from the use of the CPU, which a busy machine makes look idle.
    It also draws outside the application's handling of errors, and only once, though one layout
    can lead to another as the panes share out the room.
    """
    app = pilot.app
    async with asyncio.timeout(_PATIENCE_S):
        await _run_ready_tasks()
        while app.is_running and _has_work_left(app):
            await asyncio.sleep(0.002)
            await _run_ready_tasks()


async def _run_ready_tasks():
    """Yield until every other task waits for a timer or a thread, so no message is on its way."""
    await asyncio.sleep(0)
    while asyncio.get_running_loop()._ready:
        await asyncio.sleep(0)


def _has_work_left(app):
    screen = app.screen
    return bool(
        app._resize_event
        or getattr(screen, "_settling", None)
        or screen._layout_required
        or screen._scroll_required
        or screen._repaint_required
        or screen._dirty_widgets
        or screen._callbacks
        or any(not worker.is_finished for worker in app.workers)
    )


class Driven:
    """A running application, with plain methods in place of the pilot's coroutines."""

    def __init__(self, runner, pilot):
        self.app = pilot.app
        self.pilot = pilot
        self.run = runner.run
        self.settle()

    def settle(self):
        self.run(settle(self.pilot))
        return self

    def press(self, *keys):
        for key in keys:
            # This is the pilot's press, less its wait, which hangs on a screen that has failed.
            self.run(self.app._press_keys([key]))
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
