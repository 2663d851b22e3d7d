"""An internal error or a plugin that hangs is named, and the rest stays on screen."""

import threading

import pytest

from tests.ingest.monitors import monitor_of, output
from tests.support.cli import eventually
from tests.support.events import append, call, settle, write
from treetop.api import AlertRule, Call, LogProvider, PriceList, Reader, Usage
from treetop.engine.monitor import Monitor
from treetop.ingest.discovery import Place
from treetop.ingest.sources import Sources
from treetop.model.alert_evaluator import AlertEvaluator
from treetop.model.catalogue import Catalogue
from treetop.model.forest import Forest


def fail(*arguments, **options):
    raise RuntimeError("broken on purpose")


def test_an_internal_error_keeps_the_alerts_and_clears_when_it_ends(log, monkeypatch, caplog):
    monkeypatch.setattr("treetop.engine.reader_thread._RETRY_S", 0.01)
    monitor = monitor_of(write(log, call(output=1, stop="length")))
    monitor.start()
    try:
        alerts = eventually(lambda: monitor.view.alerts)
        with monkeypatch.context() as patch:
            patch.setattr(Forest, "trees", fail)
            write(log, call(output=20))
            (problem,) = eventually(lambda: monitor.view.problems)
            assert monitor.view.alerts == alerts
        assert "internal error" in problem.message
        assert "Traceback" in caplog.text
        eventually(lambda: not monitor.view.problems)
        assert monitor.view.totals().output == 21
    finally:
        monitor.stop()


def test_events_that_an_internal_error_loses_stay_named_until_they_are_read_anew(log, monkeypatch):
    monitor = monitor_of(write(log, call(output=1)))
    with monkeypatch.context() as patch:
        patch.setattr(Forest, "apply", fail)
        settle(monitor)
    (problem,) = settle(monitor).problems
    assert str(log) in problem.where
    assert "figures may be missing" in problem.message
    write(log.with_name("new"), call(output=20)).replace(log)
    assert output(monitor) == 20
    assert monitor.view.problems == ()


def test_a_broken_line_is_logged_with_its_traceback_but_not_a_thousand_times(log, caplog):
    monitor_of(append(log, *[b"broken\n"] * 1000)).read_once()
    assert [bool(record.exc_info) for record in caplog.records] == [True] * 5


def hanging_monitor(folder, part, released):
    """A monitor with one plugin of each kind. The one named `part` waits for `released`."""

    def hang_if(name):
        if name == part:
            released.wait(30)

    class Lines(Reader):
        def read(self, path, line):
            hang_if("reader")
            yield Call(id="c", agent="w", model="m", stop="end", usage=Usage(input=1, output=5))

    class Logs(LogProvider):
        name = "slow"
        patterns = ("*.slow",)

        def recognise(self, path):
            hang_if("recognise")
            return True

        def reader(self):
            return Lines()

    class SlowPrices(PriceList):
        def price(self, model):
            hang_if("prices")

    def check(agent, now):
        hang_if("rule")
        return []

    append(folder / "a.slow", b"line\n")
    return Monitor(
        Sources([Place(folder, (Logs(),))]),
        Forest(Catalogue([SlowPrices()]), 600),
        AlertEvaluator([AlertRule(kind="sleepy", check=check)]),
        None,
        list,
    )


CULPRITS = {
    "reader": "provider slow",
    "recognise": "provider slow",
    "prices": "price list SlowPrices",
    "rule": "alert rule sleepy",
}


@pytest.fixture
def released(monkeypatch):
    monkeypatch.setattr("treetop.engine.watchdog.SAMPLE_EVERY_S", 0.02)
    return threading.Event()


@pytest.mark.parametrize("part", CULPRITS)
def test_a_plugin_that_hangs_is_named_until_it_returns(part, released, tmp_path):
    monitor = hanging_monitor(tmp_path, part, released)
    monitor.start()
    try:
        eventually(lambda: [each.where for each in monitor.view.problems] == [CULPRITS[part]])
        released.set()
        eventually(lambda: monitor.view.totals().output == 5 and not monitor.view.problems)
    finally:
        released.set()
        monitor.stop()


@pytest.mark.parametrize("part", CULPRITS)
def test_a_one_shot_read_says_what_it_is_stuck_in(part, released, tmp_path, monkeypatch):
    written = []

    class StandardError:
        def write(self, text):
            written.append(text)

        def flush(self):
            released.set()

    monkeypatch.setattr("sys.stderr", StandardError())
    view = hanging_monitor(tmp_path, part, released).read_once()
    assert written[0].startswith(f"treetop: {CULPRITS[part]}: has been stuck")
    assert view.totals().output == 5
    assert view.problems == ()
