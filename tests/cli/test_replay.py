"""`treetop replay`, and the demo that is played through it."""

from tests.support.cli import run
from tests.support.events import T0, Model, append, call, fan_out, write
from treetop.engine.demo import simulate
from treetop.engine.replay import Replay


class WallClock:
    """A clock that the test sets."""

    def __init__(self):
        self.seconds = 0

    def __call__(self):
        return self.seconds


def test_the_demo_depends_only_on_its_seed():
    assert list(simulate(T0, seed=1)) == list(simulate(T0, seed=1))
    assert list(simulate(T0, seed=1)) != list(simulate(T0, seed=2))


def test_a_worker_in_the_demo_nears_the_cap_within_fifteen_seconds():
    clock = WallClock()
    replay = Replay(lambda: simulate(T0, seed=1), start=T0, wall_clock=clock)
    model = Model(*replay.poll())
    assert ("near_cap", "w02") not in model.alerts(0)

    clock.seconds = 15
    model.add(*replay.poll())
    assert ("near_cap", "w02") in model.alerts(15)


def test_the_demo_says_that_it_is_simulated():
    assert run("demo").stdout.startswith("demo: these figures are simulated\n21 agents")


def test_the_help_leaves_out_the_flag_for_the_history_where_nothing_is_stored():
    for name in ("demo", "replay", "plugins"):
        assert "--no-history" not in run(name, "--help").stdout
    assert "--no-history" in run("top", "--help").stdout
    assert run("demo", "--no-history", "--notify", "terminal").stdout.startswith("demo: ")


def test_a_replay_follows_its_speed_and_its_pause():
    clock = WallClock()
    replay = Replay(lambda: [call(took=100), call(at=500)], speed=10, wall_clock=clock)
    assert [event.in_flight for event in replay.poll()] == [True]

    clock.seconds = 5
    replay.set_playback(paused=True)
    clock.seconds = 500
    assert list(replay.poll()) == []
    assert replay.now() == T0 + 50

    replay.set_playback(paused=False)
    clock.seconds = 505
    assert [event.ended for event in replay.poll()] == [T0 + 100]


def test_a_replay_with_no_terminal_prints_alerts_and_ends_at_the_snapshot(log):
    write(log, *fan_out(3, odd={"stop": "length"}))
    printed = run("replay", log, "--speed", 100).stdout
    assert "critical truncated: w1 was cut off" in printed
    assert "$0.034" in printed


def test_a_replay_names_broken_lines_and_counts_those_that_it_does_not_list(log):
    write(log, call())
    append(log, b"not JSON\n" * 8)
    problems = run("replay", log, "--speed", 100).stderr
    assert f"{log}:3: skipped a line" in problems
    assert "3 more lines skipped" in problems
