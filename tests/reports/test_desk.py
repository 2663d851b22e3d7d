"""The rows, the columns and the quotas of a desk of sessions."""

import pytest

from tests.support.events import T0, Model, call, fan_out, flying
from treetop.api import Agent, AlertSettings, ContextUse, Presence, Quota, Tool, View
from treetop.reports import context_cells, layout
from treetop.reports.burn_cache import BurnCache
from treetop.reports.desk import is_desk, session_name, waiting_agents
from treetop.reports.lines import plain, width_of
from treetop.reports.quota_text import quota_line, quotas_now
from treetop.reports.rows import RenderContext, flatten
from treetop.reports.search import AgentSearch
from treetop.reports.summary import snapshot_lines

COLUMNS = layout.all_columns([], print)
BASH = Tool(id="t", agent="w", name="Bash", summary="rm -r build", started=T0)


def session(status, name="w", **presence):
    known = Presence(**{"pid": 7, "alive": True, "status": status, "since": T0} | presence)
    state = "waiting" if status == "prompt" else "running"
    return Agent(
        id=name, label="Tidy", cwd="/src/api", branch="spring", state=state, at=T0, presence=known
    )


def context_for(view, **options):
    return RenderContext(BurnCache(view.now), AlertSettings(), **options)


def laid_out(view, width=78, wanted=(), kept=()):
    """The keys of the columns, and the text of the first row."""
    context = context_for(view, with_summaries=True)
    rows = flatten(view.trees)
    chosen = layout.choose(COLUMNS, rows, context, width, wanted, is_desk=True, kept=kept)
    line = chosen.row(rows[0], context)
    assert width_of(line) == width
    return [column.key for column, _ in chosen.columns], " ".join(plain(line).split())


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([session("permission"), BASH], "! permission: rm -r build 2m"),
        ([session("permission", is_guess=True), BASH], "! permission? rm -r build 2m"),
        ([session("question")], "! question 2m"),
        ([session("prompt"), call(at=-10)], "your turn 2m"),
        ([session("prompt")], "no prompt yet 2m"),
        ([session("busy"), BASH], "bash: rm -r build 2m"),
        ([session("busy", alive=False), BASH], "✖ died in bash 2m"),
        ([session("busy", detached=True), flying()], "detached model 2m"),
    ],
)
def test_a_row_says_what_its_session_does(events, expected):
    _, row = laid_out(Model(*events).view(120))
    assert row.startswith(f"· api: Tidy {expected} ")


def test_a_long_command_is_cut_and_the_age_stays():
    tool = Tool(id="t", agent="w", name="Bash", summary="echo 漢字 " * 9, started=T0)
    _, row = laid_out(Model(session("busy"), tool).view(120))
    assert "bash: echo 漢字" in row
    assert "… 2m" in row


def test_a_long_path_keeps_the_name_of_its_file():
    tool = Tool(id="t", agent="w", name="Edit", summary="/src/api/db/old/new/1.sql", started=T0)
    view = Model(session("busy"), tool).view(120)
    assert "edit: db/old/new/1.sql 2m" in laid_out(view)[1]
    assert "edit: …ew/1.sql 2m" in laid_out(view, width=50)[1]


def test_a_session_from_an_earlier_day_shows_its_date():
    _, row = laid_out(Model(session("prompt"), call(at=-10)).view(3 * 86_400))
    assert "your turn Dec 0" in row


def test_the_branch_needs_room_and_the_users_columns_win():
    view = Model(session("prompt"), call(at=-10)).view()
    assert laid_out(view)[0] == ["agent", "now", "context", "cost", "cap"]
    assert {"branch", "context_gauge"} < set(laid_out(view, 156)[0])
    assert laid_out(view, wanted=["p95", "project"])[0] == ["agent", "p95", "project"]


def test_a_column_that_was_on_show_stays_while_it_is_empty():
    view = Model(session("prompt")).view()
    assert "context" not in laid_out(view)[0]
    assert "context" in laid_out(view, kept=["context"])[0]


@pytest.mark.parametrize("query", ["tidy", "api", "spring"])
def test_the_filter_finds_the_title_the_project_and_the_branch(query):
    view = Model(session("prompt"), call("other")).view()
    assert AgentSearch().ids_to_keep(view.trees, query) == {"w"}


def test_a_project_is_not_named_twice():
    view = Model(Agent(id="w", label="api", cwd="/src/api", at=T0)).view()
    assert session_name(view.trees[0]) == "api"


def test_the_text_of_a_snapshot_has_no_command_unless_it_is_asked_for():
    view = Model(session("permission"), BASH).view()

    def text(context):
        return "\n".join(map(plain, snapshot_lines(view, context, COLUMNS, (), 160)))

    assert "1 needs you" in text(context_for(view))
    assert "rm -r" not in text(context_for(view))
    assert "rm -r" in text(context_for(view, with_summaries=True))


def test_each_prompt_is_listed_once_with_the_longest_wait_first():
    asking_child = Agent(id="c", parent="w", state="waiting", waiting_for="question", at=T0 + 5)
    model = Model(session("question"), asking_child, session("permission", "v", since=T0 + 9))
    assert [agent.id for agent in waiting_agents(model.view().trees)] == ["c", "v"]


def test_a_fan_out_takes_the_screen_and_keeps_it_through_a_pause():
    model = Model(session("prompt"), call(at=-10), *fan_out(8))
    workers = [f"w{number}" for number in range(1, 9)]
    model.add(*(flying(name, at=10, id=name) for name in workers))
    assert not is_desk(model.view(11).trees, T0 + 11, was_desk=True)
    model.add(*(call(name, at=10, id=name) for name in workers))
    assert not is_desk(model.view(20).trees, T0 + 20)
    assert is_desk(model.view(100).trees, T0 + 100)


def test_a_desk_stays_one_when_its_only_waiting_session_goes_back_to_work():
    at_work = [Agent(id=name, cwd="/src/api", state="running", at=T0) for name in "vw"]
    assert is_desk(Model(*at_work).view().trees, T0, was_desk=True)


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        (ContextUse(84_000, 100_000), "▇ 84%"),
        (ContextUse(84_000, 100_000, is_estimate=True), "▇~84%"),
        (ContextUse(84_000, None), "84k"),
        (ContextUse(300_000, 200_000), "300k"),
        (ContextUse(None, 200_000), "–"),
    ],
)
def test_the_context_gauge(use, expected):
    assert plain(context_cells.small_gauge(use, AlertSettings())) == expected


def test_quotas_come_most_used_first_and_have_no_number_after_their_reset():
    def quota(name, used, resets_at):
        return Quota(provider="codex", name=name, used=used, at=T0 - 60, resets_at=resets_at)

    quotas = (
        (None, quota("5h", 0.99, T0 - 1)),
        (None, quota("7d", 0.2, None)),
        ("ci", quota("7d", 0.6, T0 + 60)),
    )
    first, *rest = (plain(quota_line(each)) for each in quotas_now(View(now=T0, quotas=quotas), T0))
    assert first.startswith("ci codex 7d 60%, resets ")
    assert rest == ["codex 7d 20%", "codex 5h –, was reset"]
