"""Builds events, and takes them through the model with a clock that the test sets."""

import itertools
import json

from treetop.api import Agent, Call, EventLog, Usage, View
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.ingest.batch import admit
from treetop.model.alert_evaluator import AlertEvaluator
from treetop.model.forest import Forest
from treetop.model.quotas import Quotas

T0 = 1_796_202_000.0
"""2026-12-02 09:00 UTC."""
LITE, SPARK = "gemini-3.5-flash-lite", "muse-spark-1.2"

_LONGEST_TEST_S = 86_400
_numbers = itertools.count()


def call(agent="w", at=0.0, took=2.0, *, id=None, **fields):
    """A finished call, `at` seconds after T0. Token counts are given by their names in `Usage`."""
    counts = {"input": 25_000, "output": 1500} | {
        n: fields.pop(n) for n in Usage.__struct_fields__ if n in fields
    }
    fields = {
        "model": LITE,
        "stop": "end",
        "usage": Usage(**counts),
        "started": T0 + at,
        "ended": T0 + at + took,
    } | fields
    return Call(id=id or f"c{next(_numbers)}", agent=agent, **fields)


def flying(agent="w", at=0.0, *, id="flying", **fields):
    return Call(id=id, agent=agent, started=T0 + at, **{"requested_model": LITE} | fields)


def fan_out(width=20, calls=1, odd=None, **fields):
    """A root over workers w1, w2, … `odd` has other fields for the calls of w1."""
    events = [Agent(id="root", state="waiting", at=T0)]
    for number in range(1, width + 1):
        own = fields | (odd or {}) if number == 1 else fields
        events.append(Agent(id=f"w{number}", parent="root", at=T0))
        events += [call(f"w{number}", at=turn * 20, **own) for turn in range(calls)]
    return events


def write(path, *events):
    EventLog(path).write(*events)
    return path


def append(path, *records):
    """Records as JSON lines; bytes as they are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        for record in records:
            file.write(record if isinstance(record, bytes) else json.dumps(record).encode() + b"\n")
    return path


class Model:
    """The forest with the bundled prices and alert rules."""

    def __init__(self, *events, runtime=None, **settings):
        runtime = runtime or Runtime(Config(**settings))
        self.forest = Forest(runtime.catalogue, runtime.config.alerts.stalled_after_s)
        self._book = AlertEvaluator(runtime.rules)
        self._quotas = Quotas()
        self.fired = []
        self.add(*events)

    def add(self, *events, source="log"):
        admitted, refusals = admit(events, "", T0)
        assert not refusals
        self.forest.apply(source, admitted, provider="test", written_at=T0)
        self._quotas.note(admitted, host=None, written_at=T0, now=T0 + _LONGEST_TEST_S)
        return self

    def view(self, after_s=100.0):
        trees = self.forest.trees(T0 + after_s)
        quotas = self._quotas.latest
        self.fired += self._book.evaluate(trees, T0 + after_s, quotas=quotas)
        assert not self._book.problems
        return View(now=T0 + after_s, trees=trees, alerts=self._book.alerts, quotas=quotas)

    def totals(self):
        return self.view().totals()

    def agent(self, name, after_s=100.0):
        return next(agent for agent in self.view(after_s).walk() if agent.id == name)

    def alerts(self, after_s=100.0):
        return [(alert.kind, alert.agent) for alert in self.view(after_s).alerts]

    def alert(self, after_s=100.0):
        (only,) = self.view(after_s).alerts
        return only


def settle(monitor):
    """The view once all that is on disk has been read."""
    for _ in range(2):
        while monitor.step():
            pass
    return monitor.view
