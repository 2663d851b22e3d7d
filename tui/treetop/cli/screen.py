"""Opens the screen, for the monitor, the demo and a replay."""

import gc
import sys

from treetop.cli.output import ascii_only
from treetop.engine.monitor import Monitor
from treetop.engine.notifier_pool import NotifierPool
from treetop.engine.replay import Replay
from treetop.engine.runtime import Runtime

# While history loads, the reader thread must hand over to the screen more often than every 5 ms.
_SWITCH_INTERVAL_S = 0.001


def has_terminal() -> bool:
    return sys.stdout.isatty()


def show(
    runtime: Runtime,
    monitor: Monitor,
    theme: str | None,
    *,
    replay: Replay | None = None,
    badge: str = "",
) -> None:
    gc.disable()  # importing Textual makes no garbage, and collecting would add a tenth to the first frame
    from treetop.ui import terminal
    from treetop.ui.app import TreetopApp
    from treetop.ui.session import Session

    session = Session(runtime, monitor, replay=replay, badge=badge)
    app = TreetopApp(session, ascii_only=ascii_only(runtime), theme=theme, on_shown=monitor.start)
    # Nobody should be paged for a simulation.
    notifying = NotifierPool(
        runtime.plugins.registered("treetop_notifiers") if replay is None else (), runtime.report
    )
    notifying.muted = session.muted
    monitor.listeners.append(notifying)
    gc.freeze()
    gc.enable()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    terminal.accept_any_input()
    terminal.guard(app.leave, monitor.stop)
    try:
        app.run()
    finally:
        monitor.stop()
        notifying.close(1.0)
    sys.exit(app.return_code)
