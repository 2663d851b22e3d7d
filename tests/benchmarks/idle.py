"""The screen on a machine where nothing happens."""

import json
import os
import subprocess
import time
from contextlib import ExitStack, contextmanager
from random import Random

from tests.benchmarks.bench import load, report
from tests.benchmarks.corpus import Transcript
from tests.benchmarks.live import opened

OLD_LOGS = 10_000
RECENT_LOGS = 500
OPEN_SESSIONS = 5


def run(bench):
    home = bench.fresh("idle")
    _write_old_logs(home)
    recent = _write_recent_logs(home)
    with ExitStack() as stack:
        for session in recent[-OPEN_SESSIONS:]:
            stack.enter_context(_kept_open(session, home))
        terminal = stack.enter_context(opened(home))
        terminal.shows("of 500", "your turn", "alive")
        load(terminal, 35)  # What was read at the start is saved to the history after 30 s.
        percent, _ = load(terminal, 60)
    measure = "idle CPU, with 10,000 old logs, 500 recent ones and five open sessions"
    report(measure, f"{percent:.2f}% of a core", "0.1%", percent <= 0.1)


def _write_old_logs(home):
    a_month_ago = time.time() - 30 * 86_400
    for number in range(OLD_LOGS):
        Transcript.session(Random(number), home, f"/srv/build/app{number // 10}").flush(a_month_ago)
    for path in home.rglob("*"):
        os.utime(path, (a_month_ago, a_month_ago))


def _write_recent_logs(home):
    """Write sessions that gave their answers between eight and two minutes ago."""
    sessions = []
    for number in range(RECENT_LOGS):
        session = Transcript.session(Random(OLD_LOGS + number), home, f"/srv/recent{number // 10}")
        session.step()
        session.respond([])
        ended = time.time() - 480 + 360 * number / RECENT_LOGS
        session.flush(ended - session.clock)
        os.utime(session.path, (ended, ended))
        sessions.append(session)
    return sessions


@contextmanager
def _kept_open(session, home):
    """Give a session a living process, and the file in which Claude Code says that it is idle."""
    with subprocess.Popen(["sleep", "600"]) as process:
        fields = {
            "pid": process.pid,
            "sessionId": session.head["sessionId"],
            "cwd": session.head["cwd"],
            "startedAt": 1000 * time.time(),
            "status": "idle",
            "statusUpdatedAt": 1000 * session.path.stat().st_mtime,
        }
        path = home / f".claude/sessions/{process.pid}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(fields))
        try:
            yield
        finally:
            process.kill()
