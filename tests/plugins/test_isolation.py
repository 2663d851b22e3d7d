from pathlib import Path

import pytest

from tests.support.cli import pick
from tests.support.events import call, write
from tests.support.plugins import install, printed, printed_json

POLLER = """
class Source(Poller):
    name = "source"
    timeout_s = 0.2
    def poll(self):
        {}
@hookimpl
def treetop_providers():
    return [Source()]
"""
RULE = "@hookimpl\ndef treetop_alert_rules(): yield AlertRule(kind='x', check=lambda a, now: {})"
BROKEN = {
    "import": ("import no_such_module", "could not be loaded: ModuleNotFoundError"),
    "exit": ("raise SystemExit(1)", "could not be loaded"),
    "newer": ("requires_api = 99", "needs plugin API 99"),
    "misspelt hook": ("@hookimpl\ndef treetop_provider(): pass", "unknown hook 'treetop_provider'"),
    "hook": (
        "@hookimpl\ndef treetop_providers(): 1 / 0",
        "treetop_providers failed: ZeroDivisionError",
    ),
    "wrong thing": ("@hookimpl\ndef treetop_providers(): return [7]", "not what this hook takes"),
    "poll": (POLLER.format("1 / 0"), "provider source: failed: ZeroDivisionError"),
    "hang": (POLLER.format("__import__('time').sleep(600)"), "has not answered"),
    "event": (
        POLLER.format("yield Call(id='c', agent='a', usage=Usage(output=-1))"),
        "invalid event",
    ),
    "no event": (POLLER.format("yield 'text'"), "invalid event"),
    "rule": (RULE.format("1 / 0"), "alert rule x"),
    "alert": (RULE.format("[Alert(kind='x', agent=a.id, message='m', at='noon')]"), "alert rule x"),
    "prices": (
        "class P(PriceList):\n def price(self, model): 1 / 0\n@hookimpl\ndef treetop_prices(): yield P()",
        "price list P",
    ),
}
EVERY_HOOK = """
import click, msgspec, pathlib

class Settings(msgspec.Struct, forbid_unknown_fields=True):
    greeting: str = "hello"

class Prices(PriceList):
    def price(self, model):
        return Price(model=model, source="acme", tariffs=(Tariff(rates=Rates(input=40, output=0)),))

@hookimpl
def treetop_prices():
    yield Prices()

@hookimpl
def treetop_columns():
    yield Column(key="shout", title="SHOUT", width=5, description="", value=lambda agent, _: agent.label.upper())

@hookimpl
def treetop_alert_rules():
    yield AlertRule(kind="seen", check=lambda agent, now: [Alert(kind="seen", agent=agent.id, message="I see it")])

@hookimpl
def treetop_commands(context):
    greeting = context.settings(Settings).greeting
    yield click.Command("greet", callback=lambda: print(greeting, context.read().totals().calls))
"""


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    write(Path("run.treetop.jsonl"), call("worker", started=None, ended=None, stop="length"))
    return tmp_path


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_plugin_is_named_and_everything_else_keeps_running(fault, site):
    source, cause = BROKEN[fault]
    install(site, "broken", source)
    seen = printed_json("snapshot")
    (problem,) = seen["problems"]
    assert cause in problem["message"]
    assert (seen["totals"]["cost_usd"], seen["alerts"][0]["kind"]) == (0.01125, "truncated")


def test_the_list_has_version_hooks_and_state_and_a_flag_or_a_setting_disables(site, configure):
    install(site, "broken", BROKEN["hook"][0])
    configure('disable = ["codex"]')
    plugins = {plugin["name"]: plugin for plugin in printed_json("plugins")["plugins"]}
    assert pick(plugins["broken"], "version", "hooks") == ("1.2", ["providers"])
    assert [plugins[name]["state"][:6] for name in ("broken", "codex", "takt")] == [
        "failed",
        "disabl",
        "ok",
    ]
    assert printed_json("snapshot", "--disable", "broken")["problems"] == []


def test_a_third_party_adds_prices_columns_rules_and_commands_with_its_own_settings(
    site, configure
):
    install(site, "acme", EVERY_HOOK)
    configure('columns = ["shout", "cost"]\n[plugins.acme]\ngreeting = "hi"')
    table = printed("snapshot")
    assert table.splitlines()[2].split()[-2:] == ["WORK…", "$1.00"]
    assert "seen: I see it" in table
    assert printed("greet") == "hi 1\n"
