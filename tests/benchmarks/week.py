"""A week of fan-outs on a simulated clock.

It runs in a process of its own, which prints its memory each day.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from random import Random

from tests.benchmarks.bench import memory_mb, report
from tests.benchmarks.corpus import Transcript
from tests.support.cli import ROOT
from tests.support.events import settle
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime

_TREES_A_DAY = 96
_WORKERS = 20
_STEPS = 2


def run(bench):
    for logs in ("deleted after a day", "kept"):
        env = os.environ | {"HOME": str(bench.fresh("week")), "PYTHONPATH": str(ROOT)}
        output = subprocess.check_output([sys.executable, "-m", __name__, logs], env=env)
        days = [float(megabytes) for megabytes in output.split()]
        figure = f"{days[1]:.0f} MB on day 2, {days[-1]:.0f} MB on day 7"
        report(
            f"memory over a week of 14,000 agents, logs {logs}",
            figure,
            "flat",
            days[-1] <= 1.05 * days[1],
        )


def _simulate(keeps_logs):
    written = []
    random = Random(1)
    now = time.time() - 8 * 86_400
    monitor = Runtime(Config()).monitor(since_s=6 * 3600)
    monitor.clock = lambda: now
    for number in range(1, 7 * _TREES_A_DAY + 1):
        now += 86_400 / _TREES_A_DAY
        root = Transcript.session(random, Path.home(), "/srv/build/app")
        workers = [worker for _, worker in root.delegate(map(str, range(_WORKERS)))]
        for each in (*workers, root):
            for _ in range(_STEPS):
                each.step()
            each.respond([])
            each.flush(now - each.clock)
            for path in each.path.parent.glob(f"{each.path.stem}.*"):
                os.utime(path, (now, now))
        while not any(tree.id == root.head["sessionId"] for tree in settle(monitor).trees):
            pass
        written.append(root.path)
        if not keeps_logs and len(written) > _TREES_A_DAY:
            shutil.rmtree(written[0].with_suffix(""))
            written.pop(0).unlink()
        if not number % _TREES_A_DAY:
            print(memory_mb(os.getpid(), "VmRSS"))


if __name__ == "__main__":
    _simulate(sys.argv[1] == "kept")
