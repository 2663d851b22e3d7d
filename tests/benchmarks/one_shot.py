"""`snapshot --json` against ccusage, in turns on the same files."""

import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.benchmarks.bench import TREETOP, in_turns, printed, report

SNAPSHOT = [*TREETOP, "snapshot", "--json", "--since", "all", "--no-history"]


def run(bench):
    small_s = _compare(bench, 200, rounds=15)
    large_s = _compare(bench, 2000, rounds=5)
    report("2 GB against 200 MB", f"{large_s / small_s:.1f}x", "11x", large_s <= 11 * small_s)
    peak_mb = _peak_mb(bench.corpus(2000)[0])
    report("2 GB: memory, with the workers'", f"{peak_mb:.0f} MB")


def _compare(bench, megabytes, rounds):
    home, truth = bench.corpus(megabytes)
    totals = json.loads(printed(SNAPSHOT, home))["totals"]
    assert {name: totals[name] for name in truth} == truth
    assert totals["cost_usd"]
    ours, theirs = (each.wall_s for each in in_turns([SNAPSHOT, bench.ccusage], home, rounds))
    figure = f"{ours:.2f} s, {ours / theirs:.1f}x ccusage's {theirs:.2f} s"
    report(f"`snapshot --json` on {megabytes:,} MB", figure)
    return ours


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
