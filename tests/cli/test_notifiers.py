"""The bundled notifiers, and the threads that run any notifier."""

import re
import threading
import time

import pytest

from tests.support.cli import eventually
from tests.support.upstream import Answer
from treetop.api import Alert, Notifier, UserError
from treetop.engine import notifier_pool
from treetop.engine.notifier_pool import MAX_WAITING, NotifierPool
from treetop.testing import make_context
from treetop_plugins.notifiers import command, terminal, webhook

ALERT = Alert(kind="truncated", agent="w", message="<!channel> was cut off; really")


class Recording(Notifier):
    """Keeps the batches that it gets. The test can make it hang or fail."""

    name = "recording"

    def __init__(self, *, hangs=False, fails=False):
        self.batches = []
        self.fails = fails
        self.called = threading.Event()
        self.released = threading.Event()
        if not hangs:
            self.released.set()

    def notify(self, alerts):
        self.called.set()
        self.released.wait()
        if self.fails:
            raise RuntimeError("no route")
        self.batches.append(alerts)

    def delivered(self):
        return sum(len(batch) for batch in self.batches)


def bundled(plugin, home, **settings):
    """The notifier that a bundled plugin registers with these settings."""
    (notifier,) = plugin.treetop_notifiers(make_context(home, settings=settings))
    return notifier


def test_a_burst_is_batched_and_a_slow_or_failing_notifier_delays_no_other():
    slow = Recording(hangs=True)
    healthy = Recording()
    pool = NotifierPool([slow, Recording(fails=True), healthy])
    for _ in range(20):
        pool.on_alerts([ALERT], history=False)
    eventually(lambda: healthy.delivered() == 20)
    assert len(healthy.batches) <= 2
    assert "RuntimeError: no route" in eventually(pool.problems)[0].message
    slow.released.set()
    pool.close(5)


def test_history_and_muted_kinds_are_not_delivered():
    notifier = Recording()
    pool = NotifierPool([notifier], is_muted=lambda kind: kind == "loop")
    pool.on_alerts([ALERT], history=True)
    pool.on_alerts([Alert(kind="loop", agent="w", message="m"), ALERT], history=False)
    assert pool.close(30) == []
    assert notifier.batches == [[ALERT]]


def test_thousands_of_alerts_at_once_are_all_delivered():
    notifier = Recording()
    pool = NotifierPool([notifier])
    pool.on_alerts([ALERT] * 3500, history=False)
    assert pool.close(30) == []
    assert [len(batch) for batch in notifier.batches] == [1000, 1000, 1000, 500]


def test_alerts_that_are_dropped_are_counted():
    notifier = Recording()
    pool = NotifierPool([notifier])
    pool.on_alerts([ALERT] * (MAX_WAITING + 7), history=False)
    (problem,) = pool.close(30)
    assert str(problem) == "notifier recording: fell behind, and 7 of its alerts were dropped"
    assert notifier.delivered() == MAX_WAITING


def test_a_notifier_that_hangs_is_named_until_it_recovers(monkeypatch):
    monkeypatch.setattr(notifier_pool, "HANG_S", 0.01)
    notifier = Recording(hangs=True)
    pool = NotifierPool([notifier])
    pool.on_alerts([ALERT], history=False)
    (problem,) = eventually(pool.problems)
    assert str(problem).startswith("notifier recording: has not answered")

    pool.on_alerts([ALERT], history=False)
    notifier.released.set()
    assert pool.close(30) == []
    assert notifier.delivered() == 2


def test_a_failure_is_named_until_a_delivery_succeeds():
    notifier = Recording(fails=True)
    pool = NotifierPool([notifier])
    pool.on_alerts([ALERT], history=False)
    (problem,) = eventually(pool.problems)
    assert str(problem) == "notifier recording: failed: RuntimeError: no route"

    notifier.fails = False
    pool.on_alerts([ALERT], history=False)
    assert pool.close(30) == []


def test_a_delivery_that_is_unfinished_at_the_end_is_named():
    notifier = Recording(hangs=True)
    pool = NotifierPool([notifier])
    pool.on_alerts([ALERT], history=False)
    notifier.called.wait()
    (problem,) = pool.close(0)
    assert "had not finished when treetop ended" in problem.message
    notifier.released.set()


def test_the_webhook_retries_and_honours_retry_after(home, upstream, monkeypatch):
    waits = []
    monkeypatch.setattr(webhook.time, "sleep", waits.append)
    upstream.queue += [Answer(status=429, headers={"retry-after": "7"}), Answer(status=500)]
    bundled(webhook, home, target=upstream.url, format="slack").notify([ALERT])
    assert waits == [7, 2]
    assert len(upstream.requests) == 3
    assert upstream.requests[-1].json()["text"] == "treetop\n&lt;!channel&gt; was cut off; really"


@pytest.mark.parametrize(("status", "attempts"), [(503, 4), (404, 1)])
def test_the_webhook_gives_up_without_naming_its_url(status, attempts, home, upstream):
    upstream.answer = lambda request: Answer(status=status)
    notifier = bundled(webhook, home, target=upstream.url + "/secret", backoff_s=0)
    with pytest.raises(UserError, match=rf"^1 not delivered \(HTTP {status}\)$"):
        notifier.notify([ALERT])
    assert len(upstream.requests) == attempts


def test_the_webhook_times_out(home, upstream):
    def answer_late(request):
        time.sleep(1)
        return Answer()

    upstream.answer = answer_late
    notifier = bundled(webhook, home, target=upstream.url, timeout_s=0.05, retries=0)
    with pytest.raises(UserError, match="Timeout"):
        notifier.notify([ALERT])


@pytest.mark.parametrize(("target", "cause"), [("sleep 60", "ended after"), ("exit 4", "status 4")])
def test_a_command_that_hangs_or_fails_is_named(target, cause, home):
    notifier = bundled(command, home, target=target, timeout_s=1)
    with pytest.raises(UserError, match=cause):
        notifier.notify([ALERT])


def test_the_plain_webhook_body_is_one_that_discord_accepts(home, upstream):
    hostile = Alert(kind="loop", agent="w", message="``` @everyone [a](b) " + "x" * 500)
    bundled(webhook, home, target=upstream.url).notify([hostile] * 20)
    body = upstream.requests[0].json()
    assert len(body["alerts"]) == 20
    assert body["content"].startswith("treetop\n```\n''' @everyone")
    assert body["content"].count("```") == 2
    assert len(body["content"]) <= 2000
    assert body["allowed_mentions"] == {"parse": []}


def terminal_output(home, env, target="on", alert=ALERT):
    written = []
    context = make_context(home, env=env, settings={"target": target})
    context.write_terminal = written.append
    (notifier,) = terminal.treetop_notifiers(context)
    notifier.notify([alert])
    return "".join(written)


@pytest.mark.parametrize("target", ["osc9", "osc777", "osc99"])
def test_gnu_screen_gets_its_own_wrapper_in_short_pieces_of_ascii(target, home):
    alert = Alert(kind="loop", agent="w", message="≥ě" + "x" * 600)
    written = terminal_output(home, {"STY": "1.pts", "TERM": "screen"}, target, alert)
    pieces = re.findall("\x1bP(.*?)\x1b\\\\", written)
    assert max(len(piece.encode()) for piece in pieces) < 256
    assert re.fullmatch(f"\x1b][^\x1b]*>=[?]{'x' * 600}\x07", "".join(pieces))


@pytest.mark.parametrize("env", [{"TMUX": "1"}, {"TMUX": "1", "STY": "1.pts", "TERM": "tmux"}])
def test_the_terminal_notification_is_wrapped_for_tmux(env, home):
    written = terminal_output(home, env)
    assert written == "\x1bPtmux;\x1b\x1b]9;treetop: <!channel> was cut off, really\x07\x1b\\"
