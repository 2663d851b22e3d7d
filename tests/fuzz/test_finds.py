"""Inputs that only a few seeds produce, each with the result that is right for it."""

import re
from math import inf

import platformdirs
import pytest
import zstandard

from tests.support.cli import pick, run, snapshot
from tests.support.events import T0, call, write
from tests.support.exchanges import exchange
from tests.support.fuzz import DEEP_NESTING, as_bytes, assert_no_internal_error
from tests.support.stores import Write, commit, stores_in
from tests.support.truth import copy_of
from tests.support.wire import Wire
from treetop.api import Call, Limits, Tool, Usage, decoder
from treetop.engine.config import parse_duration
from treetop.ingest.batch import admit
from treetop.ui.theme_files import load_themes
from treetop_plugins.capture.recording.observer import observe
from treetop_plugins.prices import routers, tables
from treetop_plugins.status.notes import Note, Notes

YEAR_1 = -62_135_596_800.0


@pytest.mark.parametrize("start", [b"{", b'{"nan":NaN,'], ids=["strict", "with-nan"])
def test_deep_nesting_is_refused_like_any_other_bad_json(start):
    with pytest.raises(ValueError, match="nested too deeply"):
        decoder(dict)(start + b'"deep":' + DEEP_NESTING + b"}")


def test_a_deeply_nested_note_is_empty(tmp_path):
    notes = Notes(tmp_path)
    notes.folder.mkdir()
    (notes.folder / "s.json").write_bytes(b'{"deep":' + DEEP_NESTING + b"}")
    assert notes.read("s") == Note()


@pytest.mark.parametrize("value", ["9" * 5000, "[" * 5000], ids=["long", "deep"])
def test_a_setting_that_python_cannot_hold_names_its_file(value, configure):
    path = configure(f"cap = {value}")
    assert f"{path} has a value that is too long" in run("snapshot", status=1).output


def test_an_endless_duration_is_refused():
    with pytest.raises(ValueError, match="too long; write all"):
        parse_duration("9" * 400 + "w")


def test_a_colour_with_a_gap_skips_its_theme(configure):
    problems = []
    path = configure('[colors]\naccent = "rgb(1,,2)"', "themes/gap.toml")
    assert load_themes([path], problems.append) == {}
    assert "accent is 'rgb(1,,2)'; write a colour like" in problems[0].message


def test_a_huge_figure_in_a_routers_list_costs_only_itself():
    huge = {"id": "huge", "context_length": 10**400, "pricing": {"prompt": 10**400}}
    plain = {"id": "plain", "pricing": {"prompt": 1e-6, "completion": 4e-6}}
    updated = routers.tables_from(as_bytes({"data": [huge, plain]}), "a router")
    assert (updated.price("huge"), updated.limits["huge"]) == (None, Limits())
    assert updated.price("plain").rates(T0).output == 4


@pytest.mark.parametrize(
    "table",
    [{"limits": {"open": {"cap": 10**400}}}, {"prices": {"open": {"tariffs": 1}}}],
    ids=["limit", "price"],
)
def test_a_damaged_entry_in_stored_prices_names_the_file(table, log):
    path = platformdirs.user_state_path("treetop", ensure_exists=True) / tables.ROUTER
    path.write_bytes(as_bytes(table))
    (problem,) = snapshot(write(log, call(model="open")))["problems"]
    assert problem["message"].startswith(f"{path}: is damaged")


@pytest.mark.parametrize("year", ["0002", "9000"])
def test_an_impossible_time_on_a_prompt_does_not_cost_the_answer_its_tokens(year, tmp_path):
    copy_of("claude-code/resume", tmp_path)
    figures = ("calls", "input", "output")
    wanted = pick(snapshot(tmp_path)["totals"], *figures)
    for path in tmp_path.rglob("*.jsonl"):
        pattern = r'("type":"user".*"timestamp":")\d{4}'
        path.write_text(re.sub(pattern, rf"\g<1>{year}", path.read_text()))
    result = snapshot(tmp_path)
    assert result["problems"]
    assert pick(result["totals"], *figures) == wanted


def change_store(folder, statement, value):
    (store,) = stores_in(folder)
    commit(store, [Write(0, statement, [value])])


@pytest.mark.parametrize("value", ["x", b"x"])
@pytest.mark.parametrize("column", ["time_created", "time_updated"])
@pytest.mark.parametrize("table", ["session", "part"])
def test_a_row_of_opencodes_with_no_time_spares_the_other_sessions(table, column, value, tmp_path):
    before = snapshot(copy_of("opencode/fanout", tmp_path))["agents"]
    child = next(agent["id"] for agent in before if agent["parent"])
    key = "id" if table == "session" else "session_id"
    change_store(tmp_path, f"update {table} set {column} = ? where {key} = '{child}'", value)
    after = snapshot(tmp_path)
    assert f"skipped {table} " in after["problems"][0]["message"]
    wanted = {pick(agent, "id", "input", "output") for agent in before if agent["id"] != child}
    assert wanted <= {pick(agent, "id", "input", "output") for agent in after["agents"]}


def test_an_infinite_time_in_hermess_store_costs_no_tokens(tmp_path):
    wanted = pick(snapshot(copy_of("hermes/fanout", tmp_path))["totals"], "input", "output")
    change_store(tmp_path, "update session_model_usage set first_seen = ?", inf)
    assert pick(snapshot(tmp_path)["totals"], "input", "output") == wanted


def test_a_damaged_compressed_rollout_is_named(tmp_path):
    path = tmp_path / "rollout-2026-12-25T16-29-02-a.jsonl.zst"
    path.write_bytes(zstandard.compress(b"{}")[:4] + b"\xff" * 20)
    (problem,) = snapshot(tmp_path)["problems"]
    assert problem["message"] == f"{path}: cannot be read: its compressed data is damaged"


def test_work_with_an_impossible_end_is_not_left_running():
    usage = Usage(input=10, output=5)
    given = [
        Call(id="c", agent="w", started=T0, ended=YEAR_1, usage=usage),
        Tool(id="t", agent="w", started=T0, ended=YEAR_1),
    ]
    events, refusals = admit(given, "", T0)
    assert len(refusals) == 2
    assert (events[0].usage, events[0].in_flight) == (usage, False)
    assert events[1] == Tool(id="t", agent="w")


def test_steps_that_come_after_the_end_of_a_request_start_no_call():
    wire = Wire()
    made = exchange("anthropic")
    observer = observe(wire.recorder, "POST", made.path, {})
    observer.end(cancelled=True)
    observer.request_ended()
    observer.refusal()
    observer.response_began(200, {})
    observer.response_chunk(made.body)
    assert wire.calls() == []


@pytest.mark.parametrize(
    ("case", "pattern", "replacement"),
    [
        (
            "takt/review-sol",
            rb'"providerOptions":\{"codex":',
            rb'"providerOptions":{"codex":0.5,"was":',
        ),
        ("takt/review-sol", rb'("phase_name":.*)"timestamp"', rb'"timestamp":"",\1"was"'),
        ("codex/legacy", rb'"thread_spawn":', rb'"thread_spawn":true,"was":'),
    ],
    ids=["a-number-for-options", "an-empty-timestamp", "a-boolean-for-a-spawn"],
)
def test_a_field_of_the_wrong_type_is_named(case, pattern, replacement, tmp_path):
    for path in copy_of(case, tmp_path).rglob("*.jsonl"):
        path.write_bytes(re.sub(pattern, replacement, path.read_bytes()))
    assert snapshot(tmp_path)["problems"]
    assert_no_internal_error(tmp_path)
