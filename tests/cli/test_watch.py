import json
import shutil
import signal
import subprocess
import threading
import time
from contextlib import suppress

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.cli import ROOT, eventually, free_port, pick, spawned
from tests.support.events import T0, Model, call, fan_out, write
from tests.support.upstream import Answer
from treetop.api import Alert, Call, Notifier, UserError, View
from treetop.engine.notifier_pool import NotifierPool
from treetop.reports.metrics import Metrics
from treetop.testing import make_context
from treetop_plugins.notifiers import command, terminal, webhook

ALERT = Alert(kind="truncated", agent="w", message="<!channel> was cut off; really")
RULES = ROOT / "docs/prometheus-rules.yml"
needs_prometheus = pytest.mark.skipif(
    not shutil.which("prometheus"), reason="Prometheus is not installed"
)


def notifier(plugin, home, env=None, **settings):
    context = make_context(home, env=env, settings=settings)
    (made,) = plugin.treetop_notifiers(context)
    return made, context


def test_watch_prints_each_alert_as_it_fires_and_tells_the_notifiers(log, upstream, tmp_path):
    notify = "--notify", f"webhook={upstream.url}", "--notify", f"command=cat > {tmp_path}/heard"
    with spawned(
        "watch", write(log, call("old", output=60_000)), "--json", "--fail-on", "truncated", *notify
    ) as process:
        assert pick(json.loads(process.stdout.readline()), "kind", "history") == ("near_cap", True)
        write(log, call("new", stop="length"))
        assert pick(json.loads(process.stdout.readline()), "kind", "agent", "history") == (
            "truncated",
            "new",
            False,
        )
        assert process.wait() == 3
    assert [
        alert["agent"] for request in upstream.requests for alert in request.json()["alerts"]
    ] == ["new"]
    assert json.loads((tmp_path / "heard").read_text())["agent"] == "new"


def test_watch_ends_quietly_on_sigterm(log):
    with spawned("watch", write(log, call(stop="length"))) as process:
        assert "critical truncated: w was cut off" in process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), process.stderr.read()) == (0, "")


def test_a_burst_is_batched_and_a_slow_or_failing_notifier_delays_no_other():
    release, batches, problems = threading.Event(), [], []

    def behaving(action):
        return type(
            "Scripted",
            (Notifier,),
            {"name": "scripted", "notify": lambda self, alerts: action(alerts)},
        )()

    actions = lambda _: release.wait(), lambda _: 1 / 0, batches.append
    notifying = NotifierPool(map(behaving, actions), problems.append)
    for _ in range(20):
        notifying.on_alerts([ALERT], False)
    eventually(lambda: sum(map(len, batches)) == 20 and problems)
    release.set()
    notifying.close(5)
    assert len(batches) <= 2
    assert "ZeroDivisionError" in problems[0].message


def test_the_webhook_retries_and_honours_retry_after(home, upstream, monkeypatch):
    waits = []
    monkeypatch.setattr(webhook.time, "sleep", waits.append)
    upstream.queue += [Answer(status=429, headers={"retry-after": "7"}), Answer(status=500)]
    notifier(webhook, home, target=upstream.url, format="slack")[0].notify([ALERT])
    assert (waits, len(upstream.requests)) == ([7, 2], 3)
    assert upstream.requests[-1].json()["text"] == "treetop\n&lt;!channel&gt; was cut off; really"


@pytest.mark.parametrize(("status", "attempts"), [(503, 4), (404, 1)])
def test_the_webhook_gives_up_without_naming_its_url(status, attempts, home, upstream):
    upstream.answer = lambda request: Answer(status=status)
    with pytest.raises(UserError, match=rf"^1 not delivered \(HTTP {status}\)$"):
        notifier(webhook, home, target=upstream.url + "/secret", backoff_s=0)[0].notify([ALERT])
    assert len(upstream.requests) == attempts


def test_the_webhook_times_out(home, upstream):
    upstream.answer = lambda request: time.sleep(1) or Answer()
    with pytest.raises(UserError, match="Timeout"):
        notifier(webhook, home, target=upstream.url, timeout_s=0.05, retries=0)[0].notify([ALERT])


@pytest.mark.parametrize(("target", "cause"), [("sleep 60", "ended after"), ("exit 4", "status 4")])
def test_a_command_that_hangs_or_fails_is_named(target, cause, home):
    with pytest.raises(UserError, match=cause):
        notifier(command, home, target=target, timeout_s=1)[0].notify([ALERT])


def test_the_terminal_notification_is_wrapped_for_tmux(home):
    made, context = notifier(terminal, home, {"TMUX": "1"}, target="on")
    context.write_terminal = (sent := []).append
    made.notify([ALERT])
    assert sent == ["\x1bPtmux;\x1b\x1b]9;treetop: <!channel> was cut off, really\x07\x1b\\"]


def samples(metrics, name):
    return [
        sample for family in metrics.collect() for sample in family.samples if sample.name == name
    ]


def test_counters_never_fall_and_count_a_tree_that_comes_back_once():
    model = Model(call(id="c", output=100), call(output=10))
    views = [model.view()]
    metrics = Metrics(lambda: views[-1], ["truncated"], since_s=3600)

    def output_after(view):
        views.append(view)
        return sum(sample.value for sample in samples(metrics, "treetop_output_tokens_total"))

    assert output_after(model.view()) == 110
    assert output_after(View(now=T0 + 9000)) == 110
    assert output_after(model.add(call(at=9000, output=1)).view(9003)) == 111
    assert output_after(model.add(Call(id="c", withdrawn=True)).view(9004)) == 111


def test_label_sets_are_bounded():
    view = Model(*(call(model=f"model-{n}x") for n in range(300))).view()
    calls = samples(Metrics(lambda: view, [], None), "treetop_calls_total")
    assert (len(calls), sum(sample.value for sample in calls)) == (101, 300)


def get(url, **params):
    with suppress(httpx.HTTPError):
        return httpx.get(url, params=params).raise_for_status()


@needs_prometheus
def test_prometheus_scrapes_the_metrics_and_the_example_rule_fires(log, tmp_path):
    ours, theirs = free_port(), free_port()
    config = {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(RULES)],
        "scrape_configs": [
            {"job_name": "treetop", "static_configs": [{"targets": [f"127.0.0.1:{ours}"]}]}
        ],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    start = [
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{theirs}",
    ]

    def query(expression):
        answer = get(f"http://127.0.0.1:{theirs}/api/v1/query", query=expression)
        return (
            [float(each["value"][1]) for each in answer.json()["data"]["result"]] if answer else []
        )

    with spawned("watch", write(log, *fan_out()), "--metrics-port", ours):
        text = eventually(lambda: get(f"http://127.0.0.1:{ours}/metrics")).text
        assert list(text_string_to_metric_families(text))
        subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
        with subprocess.Popen(start, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
            try:
                eventually(
                    lambda: query("sum(treetop_cost_usd_total)") == [pytest.approx(0.225)], 60
                )
                write(log, call(stop="length"))
                assert eventually(
                    lambda: query('ALERTS{alertname="ResponseCutOff",alertstate="firing"}')
                ) == [1]
            finally:
                prometheus.kill()
