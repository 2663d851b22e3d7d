"""No damage to treetop's settings or to its state folder is more than a message that names it."""

import re
from contextlib import suppress
from random import Random

import platformdirs
import pytest

from tests.support.cli import ROOT
from tests.support.events import Model, call, fan_out, flying
from tests.support.fuzz import (
    ABSURD_TEXTS,
    as_bytes,
    assert_only_input_is_blamed,
    every_seed,
    spoiled,
)
from tests.support.history import history_path, totals
from tests.support.truth import copy_of
from treetop.api import AlertSettings, UserError
from treetop.engine.config import Config, as_duration, parse_duration, read_toml
from treetop.engine.runtime import Runtime
from treetop.ui.theme_files import load_themes
from treetop_plugins.prices import routers, tables
from treetop_themes import __file__ as themes_module

RELEASED_HOME = ROOT / "tests/released/0.1.0/home"
TOML_VALUES = (
    *("0", "-1", "1e308", "1e-300", "nan", "inf", "9" * 30, "9" * 5000, "true", "[]", "{}", "[1]"),
    *('""', '"["', '"\\u0000"', '"rgb(1,,2)"', '"color(999)"', f'"{"9" * 400}w"', "[" * 2000),
    *("0001-01-01", "9999-12-31T23:59:59Z", "23:59:59"),
)
WINDOWS = ("90m", "1.5h", "2w", "2026-11-30", "2026-11", "20261130", "yesterday")


def with_odd_setting(text, random):
    if random.random() < 0.2:
        return spoiled(text.encode(), random)
    start, end = random.choice(list(re.finditer(r"(?<= = ).*", text))).span()
    return (text[:start] + random.choice(TOML_VALUES) + text[end:]).encode()


def documented_config():
    page = (ROOT / "docs/configuration.md").read_text()
    return re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]


def assert_works_with(runtime):
    priced = [call("w1", id=model, model=model, cache_read=9) for model in ("acme-1", "acme-1.5")]
    routed = call("w1", id="open", model="acme/open")
    model = Model(*fan_out(3), *priced, routed, flying("w2"), runtime=runtime)
    assert model.totals().calls == 6
    assert_only_input_is_blamed(problem.message for problem in runtime.problems())


@every_seed
def test_config_files(seed, configure):
    """A file that is accepted must also work."""
    random = Random(seed)
    text = documented_config()
    accepted = []
    for _ in range(40):
        threshold = random.choice(AlertSettings.__struct_fields__)
        content = with_odd_setting(text, random)
        if random.random() < 0.3:
            content = f"[alerts]\n{threshold} = {random.choice(TOML_VALUES)}".encode()
        with suppress(UserError):
            accepted.append(read_toml(configure(content), Config))
    for config in accepted[:3]:
        with suppress(UserError):
            assert_works_with(Runtime(config))


@every_seed
def test_theme_files(seed, configure):
    random = Random(seed)
    dark = next((ROOT / themes_module).parent.rglob("dark.toml"))
    for _ in range(40):
        problems = []
        path = configure(with_odd_setting(dark.read_text(), random), "themes/odd.toml")
        themes = load_themes([dark, path], problems.append)
        assert "dark" in themes
        assert ("odd" in themes) != bool(problems)


@every_seed
def test_dates_and_durations(seed):
    random = Random(seed)
    texts = [spoiled(random.choice(WINDOWS).encode(), random) for _ in range(200)]
    for text in [*(each.decode(errors="replace") for each in texts), *ABSURD_TEXTS]:
        try:
            seconds = parse_duration(text)
        except ValueError:
            continue
        assert seconds >= 0
        assert parse_duration(as_duration(text)) == pytest.approx(seconds, abs=60)


@every_seed
def test_stored_prices(seed):
    random = Random(seed)
    state = platformdirs.user_state_path("treetop", ensure_exists=True)
    for _ in range(3):
        for name in (tables.UPDATED, tables.ROUTER):
            content = (RELEASED_HOME / ".local/state/treetop" / name).read_bytes()
            (state / name).write_bytes(spoiled(content, random))
        assert_works_with(Runtime(Config()))


@every_seed
def test_a_routers_list_of_models(seed, tmp_path):
    """What an update stores can be read again."""
    random = Random(seed)
    override = {"min_prompt_tokens": 1000, "utc_start": 1030, "utc_end": 1200, "prompt": 2e-6}
    pricing = {"prompt": 1e-6, "completion": "0.000004", "web_search": 0.01}
    pricing["overrides"] = [override | {"utc_days": ["monday"]}]
    model = {"id": "acme/open", "context_length": 9000, "max_completion_tokens": 700}
    body = as_bytes({"data": [model | {"pricing": pricing}]})
    for _ in range(40):
        try:
            updated = routers.tables_from(spoiled(body, random), "a router")
        except ValueError:
            continue
        updated.save(tmp_path / tables.ROUTER)
        stored = tables.load_checked(tmp_path / tables.ROUTER)
        assert all(stored.price(key).tariffs for key in stored.prices)


@every_seed
def test_the_history_file(seed, home):
    random = Random(seed)
    copy_of("codex/resume", home)
    wanted = totals()
    content = bytearray(history_path().read_bytes())
    # Most of a small database is zeros that nothing reads.
    used = [position for position, byte in enumerate(content) if byte]
    for position in random.sample(used, random.choice((1, 3, 20))):
        content[position] = random.randrange(256)
    history_path().write_bytes(content)
    assert totals() == wanted
    assert totals() == wanted
