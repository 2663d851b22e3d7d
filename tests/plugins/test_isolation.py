"""A third party's plugin can use every hook, and cannot break the rest of treetop."""

import os
import sysconfig
from pathlib import Path

import pytest

from tests.support.cli import pick
from tests.support.events import call, write
from tests.support.plugins import install, printed, printed_json


def hook_that(statement, name="treetop_providers"):
    return f"""
        @hookimpl
        def {name}():
            {statement}
    """


def poller_that(statement):
    return f"""
        import time

        class Source(Poller):
            name = "source"
            timeout_s = 0.2

            def poll(self):
                {statement}

        @hookimpl
        def treetop_providers():
            yield Source()
    """


def rule_that(statement):
    return f"""
        def check(agent, now):
            {statement}

        @hookimpl
        def treetop_alert_rules():
            yield AlertRule(kind="x", check=check)
    """


def price_list_that(statement):
    return f"""
        class Prices(PriceList):
            def price(self, model):
                {statement}

        @hookimpl
        def treetop_prices():
            yield Prices()
    """


# For each fault: the plugin's source, and what the problem must say.
BROKEN = {
    "import": ("import no_such_module", "could not be loaded: ModuleNotFoundError"),
    "exit": ("raise SystemExit(1)", "could not be loaded"),
    "newer": ("requires_api = 99", "needs plugin API 99"),
    "misspelt hook": (hook_that("pass", "treetop_provider"), "unknown hook 'treetop_provider'"),
    "hook": (hook_that("1 / 0"), "treetop_providers failed: ZeroDivisionError"),
    "wrong thing": (hook_that("return [7]"), "not what this hook takes"),
    "poll": (poller_that("1 / 0"), "provider source: failed: ZeroDivisionError"),
    "hang": (poller_that("time.sleep(600)"), "has not answered"),
    "event": (
        poller_that("yield Call(id='c', agent='a', usage=Usage(output=-1))"),
        "invalid event",
    ),
    "no event": (poller_that("yield 'text'"), "invalid event"),
    "rule": (rule_that("1 / 0"), "alert rule x"),
    "alert": (
        rule_that("yield Alert(kind='x', agent=agent.id, message='m', at='noon')"),
        "alert rule x",
    ),
    "prices": (price_list_that("1 / 0"), "price list Prices"),
    "no price": (price_list_that("return 0.5"), "it gave 0.5, which is no Price"),
}
EVERY_HOOK = """
    import click
    import msgspec

    class Settings(msgspec.Struct, forbid_unknown_fields=True):
        greeting: str = "hello"

    class Prices(PriceList):
        def price(self, model):
            tariff = Tariff(rates=Rates(input=40, output=0))
            return Price(model=model, source="acme", tariffs=(tariff,))

    def shout(agent, figures):
        return agent.label.upper()

    def notice(agent, now):
        yield Alert(kind="seen", agent=agent.id, message="I see it")

    @hookimpl
    def treetop_prices():
        yield Prices()

    @hookimpl
    def treetop_columns():
        yield Column(key="shout", title="SHOUT", width=5, description="", value=shout)

    @hookimpl
    def treetop_alert_rules():
        yield AlertRule(kind="seen", check=notice)

    @hookimpl
    def treetop_commands(context):
        @click.command()
        def greet():
            print(context.settings(Settings).greeting, context.read().totals().calls)

        yield greet
"""


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A folder to install plugins in. The current folder gets a log with one truncated call."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    write(Path("run.treetop.jsonl"), call("worker", started=None, ended=None, stop="length"))
    return tmp_path


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_plugin_is_named_and_everything_else_keeps_running(fault, site):
    source, cause = BROKEN[fault]
    install(site, "broken", source)
    result = printed_json("snapshot")
    (problem,) = result["problems"]
    assert cause in problem["message"]
    assert result["totals"]["cost_usd"] == 0.01125
    assert result["alerts"][0]["kind"] == "truncated"


def test_the_list_has_version_hooks_and_state_and_a_flag_or_a_setting_disables(site, configure):
    install(site, "broken", hook_that("1 / 0"))
    configure('disable = ["codex"]')
    plugins = {plugin["name"]: plugin for plugin in printed_json("plugins")["plugins"]}
    assert pick(plugins["broken"], "version", "hooks") == ("1.2", ["providers"])
    assert plugins["broken"]["state"].startswith("failed")
    assert plugins["codex"]["state"] == "disabled"
    assert plugins["takt"]["state"] == "ok"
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


def test_a_third_party_outranks_the_bundled_plugins_whatever_its_package_is_called(
    site, monkeypatch
):
    install(site, "acme", EVERY_HOOK, module="treetop_plugins_acme")
    # The plugin is found after treetop itself.
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([sysconfig.get_path("purelib"), str(site)]))
    assert printed_json("snapshot")["totals"]["cost_usd"] == 1.0
