"""Opens the screen, for the monitor, the demo and a replay."""

import gc
import sys

from treetop.cli.output import ascii_only, print_problems
from treetop.engine.monitor import Monitor
from treetop.engine.notifier_pool import NotifierPool
from treetop.engine.replay import Replay
from treetop.engine.runtime import Runtime

# The screen needs the interpreter back some fifty times to open a page. While another thread reads
# history or adds up calls, it would wait 5 ms for each.
_SWITCH_INTERVAL_S = 0.0002
_LAST_DELIVERY_S = 1.0


def has_terminal() -> bool:
    """Whether there is a terminal to draw the screen on."""
    return sys.stdout.isatty()


def show(
    runtime: Runtime,
    monitor: Monitor,
    theme: str | None,
    *,
    replay: Replay | None = None,
    badge: str = "",
) -> None:
    """Show the monitor until the user quits, and then exit. `badge` is a word for the header."""
    # Starting Textual makes little garbage, and collecting would add a tenth to the first frame.
    gc.disable()
    from treetop.ui import terminal
    from treetop.ui.app import TreetopApp
    from treetop.ui.state import UiState

    def on_shown() -> None:
        gc.freeze()
        gc.enable()
        monitor.start()

    monitor.keeps_details = True
    state = UiState(runtime, monitor, replay=replay, badge=badge)
    app = TreetopApp(state, ascii_only=ascii_only(runtime), theme=theme, on_shown=on_shown)
    if replay is None:
        runtime.live_monitor = monitor
        notifiers = runtime.start_notifiers(is_muted=lambda kind: kind in state.muted)
    else:
        notifiers = NotifierPool(())  # Nobody should be paged for a simulation.
    monitor.listeners.append(notifiers.on_alerts)

    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    terminal.shorten_escape_delay()
    terminal.guard(app.leave, monitor.stop)
    try:
        app.run()
    finally:
        monitor.stop()
        print_problems(runtime, notifiers.close(_LAST_DELIVERY_S))
    sys.exit(app.return_code)
