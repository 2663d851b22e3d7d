"""When a poller sweeps its store, and which sessions it watches between sweeps."""

from treetop.api.sqlite import SweepSchedule


def test_a_sweep_is_due_only_after_a_quick_look_and_the_interval():
    sweeps = SweepSchedule(max_watched=3)
    sweeps.note_sweep()
    sweeps.note_quick_look()
    assert not sweeps.is_due()
    sweeps.interval_s = 0
    assert sweeps.is_due()
    sweeps.note_sweep()
    assert not sweeps.is_due()


def test_the_sessions_that_changed_last_are_watched():
    sweeps = SweepSchedule(max_watched=3)
    sweeps.watch(["a", "b", "c"])
    sweeps.watch(["d", "b"])
    assert sweeps.watched == ["d", "b", "a"]
