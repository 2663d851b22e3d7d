"""`report --by day` from the history, in turns with ccusage and tokscale on the same files."""

import json
import os
import shutil
from random import Random

from tests.benchmarks.bench import TREETOP, in_turns, printed, report
from tests.benchmarks.corpus import Transcript

REPORT = [*TREETOP, "report", "--by", "day", "--since", "all"]


def medium(bench):
    home = _checked_copy(bench, *bench.corpus(200))
    ours, ccusage, tokscale = in_turns([REPORT, bench.ccusage, bench.tokscale], home, rounds=11)
    figure = _comparison(ours, ccusage, tokscale)
    met = ours.cpu_s <= 0.4 * ccusage.cpu_s and ours.wall_s < ccusage.wall_s
    report("repeated, 200 MB", figure, "0.4x ccusage's CPU, and less time", met)
    _first_run(home, "200 MB", rounds=7)


def large(bench):
    home = _checked_copy(bench, *bench.corpus(2000))
    ours, ccusage, tokscale = in_turns([REPORT, bench.ccusage, bench.tokscale], home, rounds=3)
    met = ours.cpu_s <= 0.1 * ccusage.cpu_s and ours.wall_s < tokscale.wall_s
    figure = _comparison(ours, ccusage, tokscale)
    report("repeated, 2 GB", figure, "0.1x ccusage's CPU, and less time than tokscale", met)
    _status(home)
    _one_tree_changed(bench, home)
    _first_run(home, "2 GB", rounds=3)


def small_logs(bench):
    home = _checked_copy(bench, *bench.small_logs())
    ours, ccusage, tokscale = in_turns([REPORT, bench.ccusage, bench.tokscale], home, rounds=5)
    figure = _comparison(ours, ccusage, tokscale)
    report("repeated, 10,000 small logs", figure, "ccusage's time", ours.wall_s <= ccusage.wall_s)
    _first_run(home, "10,000 small logs", rounds=1)


def _one_tree_changed(bench, home):
    """The newest session, whose tree has 20 MB, gets another response before each round."""
    path = max(home.glob(".claude/projects/*/*.jsonl"), key=os.path.getmtime)
    session = Transcript.session(Random(2), home, "/srv/build/app0", path.stem)
    assert session.path == path

    def respond():
        session.respond([])
        session.flush_now()

    def calls():
        return json.loads(printed([*REPORT, "--json"], home))["totals"]["calls"]

    calls_before = calls()
    rounds = 3
    commands = [REPORT, bench.ccusage, bench.tokscale]
    ours, ccusage, tokscale = in_turns(commands, home, rounds, before_each_round=respond)
    assert calls() == calls_before + rounds
    figure = _comparison(ours, ccusage, tokscale)
    met = ours.cpu_s <= 0.15 * ccusage.cpu_s
    report("one tree has changed, 2 GB", figure, "0.15x ccusage's CPU", met)


def _first_run(home, size, rounds):
    def delete_history():
        shutil.rmtree(home / ".local/state/treetop")

    first, plain = in_turns([REPORT, [*REPORT, "--no-history"]], home, rounds, delete_history)
    figure = (
        f"{first}: {first.wall_s / plain.wall_s:.2f}x the time and "
        f"{first.cpu_s / plain.cpu_s:.2f}x the CPU of `--no-history`, {plain}"
    )
    report(f"the first run, {size}", figure, "1.1x the time", first.wall_s <= 1.1 * plain.wall_s)


def _status(home):
    command = [*TREETOP, "status"]
    plain = printed([*command, "--no-history"], home)
    assert printed(command, home) == plain
    status, version = in_turns([command, [*TREETOP, "--version"]], home, rounds=15)
    figure = f"{status}: {status.wall_s / version.wall_s:.2f}x the time of `--version`, {version}"
    report("`status`, beside 2 GB", figure, "2x the time", status.wall_s <= 2 * version.wall_s)


def _comparison(ours, ccusage, tokscale):
    return (
        f"{ours}: {ours.wall_s / ccusage.wall_s:.2f}x the time and "
        f"{ours.cpu_s / ccusage.cpu_s:.2f}x the CPU of ccusage, {ccusage}; tokscale {tokscale}"
    )


def _checked_copy(bench, corpus, truth):
    """Return a home with a copy of the logs, which each program has read and counted in full."""
    home = bench.fresh("history")
    shutil.copytree(corpus / ".claude", home / ".claude")
    os.sync()  # Otherwise the kernel would write the copy out during the measurements.
    totals = _checked_totals(home)
    assert totals["calls"] == truth["calls"]
    tokens = truth["input"] + truth["output"]
    assert totals["input"] + totals["output"] == tokens
    assert json.loads(printed(bench.ccusage, home))["totals"]["totalTokens"] == tokens
    assert json.loads(printed(bench.tokscale, home))["summary"]["totalTokens"] == tokens
    return home


def _checked_totals(home):
    """Return the report's totals, once the first and the repeated answer equal a plain read."""
    command = [*REPORT, "--json"]
    plain = printed([*command, "--no-history"], home)
    assert printed(command, home) == plain
    assert printed(command, home) == plain
    return json.loads(plain)["totals"]
