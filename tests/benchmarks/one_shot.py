"""A first read, by `snapshot` and by `report`, in turns with ccusage on the same files."""

import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.benchmarks.bench import TREETOP, in_turns, printed, report
from tests.benchmarks.history import REPORT

SNAPSHOT = [*TREETOP, "snapshot", "--json", "--since", "all", "--no-history"]


def run(bench):
    small_s = _compare(bench, 200, rounds=7)
    large_s = _compare(bench, 2000, rounds=3, target=2.5)
    report("2 GB against 200 MB", f"{large_s / small_s:.1f}x", "11x", large_s <= 11 * small_s)
    peak_mb = _peak_mb(bench.corpus(2000)[0])
    report("2 GB: memory, with the workers'", f"{peak_mb:.0f} MB")


def _compare(bench, megabytes, rounds, target=None):
    """Print how both commands compare with ccusage, and return the snapshot's seconds."""
    home, truth = bench.corpus(megabytes)
    totals = json.loads(printed(SNAPSHOT, home))["totals"]
    assert {name: totals[name] for name in truth} == truth
    assert totals["cost_usd"]

    def empty_history():
        return bench.fresh("one-shot-state")

    first_report = ["env", f"XDG_STATE_HOME={empty_history()}", *REPORT]
    commands = [SNAPSHOT, first_report, bench.ccusage]
    snapshot, daily, theirs = in_turns(commands, home, rounds, before_each_round=empty_history)
    for name, ours in (("`snapshot --json`", snapshot), ("a first `report --by day`", daily)):
        ratio = ours.wall_s / theirs.wall_s
        figure = (
            f"{ours}: {ratio:.1f}x the time and {ours.cpu_s / theirs.cpu_s:.1f}x the CPU "
            f"of ccusage, {theirs}"
        )
        measure = f"{name} on {megabytes:,} MB"
        report(measure, figure, target and f"{target}x the time", target and ratio <= target)
    return snapshot.wall_s


def _peak_mb(home):
    """Proportional set sizes, so that the pages that workers share count once."""
    peak_kb = 0
    with subprocess.Popen(
        SNAPSHOT, env=os.environ | {"HOME": str(home)}, stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):
                pids = [
                    process.pid,
                    *Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split(),
                ]
                sizes = (
                    Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
                    for pid in pids
                )
                peak_kb = max(peak_kb, sum(map(int, sizes)))
            time.sleep(0.02)
    return peak_kb * 1024 / 1e6
