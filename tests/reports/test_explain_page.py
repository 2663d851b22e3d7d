"""`treetop explain --html`. The page is parsed, so no browser is needed."""

from base64 import b64encode
from hashlib import sha256
from html.parser import HTMLParser

import pytest

from tests.support.cli import run
from tests.support.events import T0, Model, append, call, fan_out, write
from treetop.api import Agent, Tool
from treetop.reports.explain.explanation import explain_view
from treetop.reports.lines import local_time

DAY_S = 86_400


class Page(HTMLParser):
    """A page's elements, and its text by the id of the section that holds it."""

    def __init__(self, source):
        super().__init__()
        self.source = source
        self.elements = []
        self._texts = {}
        self._part = None
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        if tag in ("style", "header", "section", "footer"):
            self._part = dict(attrs).get("id", tag)

    def handle_data(self, data):
        self._texts.setdefault(self._part, []).append(data)

    def text(self, part):
        return " ".join(" ".join(self._texts.get(part, [])).split())

    def values(self, name):
        return [attributes[name] for _, attributes in self.elements if name in attributes]

    def markup(self):
        """The names of all tags and attributes."""
        return {name for tag, attributes in self.elements for name in (tag, *attributes)}


def page_of(*arguments):
    return Page(run("explain", *arguments, "--html", "-").stdout)


def with_a_dear_worker(width=6):
    return fan_out(width, cost_usd=1.0, odd={"cost_usd": 20.0, "stop": "length", "took": 9})


def test_the_page_has_the_total_the_findings_the_agents_and_the_timeline(log):
    page = page_of(write(log, *with_a_dear_worker()))
    assert "$25.00 root · all time" in page.text("header")
    findings = explain_view(Model(*with_a_dear_worker()).view()).findings
    assert findings
    for finding in findings:
        for text in (finding.title, finding.message, finding.next_step, finding.overlap_note):
            assert text in page.text("findings")
    assert page.text("agents").index("$20.00") < page.text("agents").index("$1.00")
    assert "ran 6 workers side by side for 9.0s and $25.00, and waited for w1" in page.text(
        "timelines"
    )


def test_the_page_loads_nothing_and_its_policy_allows_only_its_own_style(log):
    page = page_of(write(log, *with_a_dear_worker(), call("other", at=DAY_S)))
    style = page.source.split("<style>")[1].split("</style>")[0]
    digest = b64encode(sha256(style.encode()).digest()).decode()
    assert page.values("content")[0].startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert not page.markup() & {"script", "link", "img", "src"}
    assert not page.values("style")
    assert "url(" not in style
    assert {href.removeprefix("#") for href in page.values("href")} <= set(page.values("id"))


@pytest.mark.parametrize(
    "text",
    ["</title></svg><script>go()</script>", "\"'><img src=x onerror=go()>", "{{ 7*7 }} &lt;"],
)
def test_text_from_logs_stays_text(tmp_path, text):
    def page_with(name, file_name):
        events = [
            *with_a_dear_worker(),
            Agent(id="root", label=name, cwd=f"/{name}"),
            Agent(id="w1", label=name),
            call("other", at=DAY_S, model=name, cost_usd=9.0),
        ]
        return page_of(write(tmp_path / file_name, *events))

    page = page_with(text, "<b onclick=go()>.jsonl")
    assert page.markup() == page_with("harmless", "plain.jsonl").markup()
    for part in ("findings", "trees", "agents", "timelines"):
        assert text in page.text(part)
    assert text in page.values("title")


def test_tool_arguments_are_left_out_even_with_details(log):
    tool = Tool(id="t", agent="w", name="bash", summary="cat private.txt", started=T0)
    assert "private.txt" not in page_of(write(log, call(), tool), "--details").source


def test_marks_are_kept_and_explained(log):
    write(log, call("a", cost_usd=2.0), call("a", model="unheard-of"))
    write(log, call("b", at=DAY_S, model="unheard-of"))
    page = page_of(log)
    assert "≥$2.00" in page.text("header")
    assert f"{local_time(T0, '%F')}: ≥$2.00" in page.text("days")
    assert f"{local_time(T0 + DAY_S, '%F')}: –" in page.text("days")
    assert "≥ a lower bound" in page.text("footer")


def test_a_period_cuts_the_agents_and_the_timeline_says_that_it_is_whole(log):
    write(log, *fan_out(2, cost_usd=5.0))
    write(log, call("w1", at=DAY_S, cost_usd=1.0), call("w2", at=DAY_S, cost_usd=2.0))
    page = page_of(log, "--from", local_time(T0 + DAY_S, "%F"))
    assert "$2.00" in page.text("agents")
    assert "$7.00" not in page.text("agents")
    assert "$13.00 This is the whole run. It spent $3.00 in the period." in page.text("timelines")


def test_an_agent_with_unlogged_calls_stays_a_lower_bound_in_a_period(log):
    write(log, *fan_out(2, cost_usd=5.0), Agent(id="w1", partial=True))
    write(log, call("w1", at=DAY_S, cost_usd=1.0), call("w2", at=DAY_S, cost_usd=2.0))
    agents = page_of(log, "--from", local_time(T0 + DAY_S, "%F")).text("agents")
    assert "≥$1.00" in agents
    assert "≥$2.00" not in agents


def test_a_large_history_gives_a_small_page_that_says_what_it_left_out(log):
    write(log, *with_a_dear_worker(300), Agent(id="w1", label="long " * 20_000))
    write(log, *(call(f"t{number}", at=-number * 5 * DAY_S) for number in range(100)))
    page = page_of(log)
    assert len(page.source) < 150_000
    assert "Left out: 86 more runs." in page.text("trees")
    assert "Left out: 271 more agents." in page.text("timelines")
    assert "Each column covers 6 days." in page.text("days")


def test_an_empty_period_says_how_to_widen_it(log):
    page = page_of(write(log, call()), "--until", "2020-01-01")
    assert "No calls" in page.text("header")
    assert "a later --until" in page.text("header")


def test_the_page_says_that_a_log_could_not_be_read_whole(log):
    append(write(log, call()), b"{broken\n")
    assert "met 1 problem" in page_of(log).text("notes")


@pytest.mark.parametrize("name", ["cost.html", "cost"])
def test_a_page_replaces_an_earlier_one(log, tmp_path, name):
    target = tmp_path / name
    for cost in (1.0, 2.0):
        run("explain", write(log, call(cost_usd=cost)), "--html", target)
    assert "$3.00" in Page(target.read_text(encoding="utf-8")).text("header")


def test_a_file_that_cannot_be_written_is_named(log, tmp_path):
    target = tmp_path / "missing" / "cost.html"
    result = run("explain", write(log, call()), "--html", target, status=1)
    assert f"{target} cannot be written: " in result.stderr


def test_a_log_is_never_replaced_by_the_page(log):
    before = write(log, call()).read_bytes()
    assert "is not a web page" in run("explain", "--html", log, status=1).stderr
    assert log.read_bytes() == before


def test_the_page_cannot_be_combined_with_another_format(log):
    result = run("explain", write(log, call()), "--html", "-", "--json", status=2)
    assert "--html" in result.stderr


def test_calls_beside_a_sum_of_unknown_size_are_a_lower_bound(log):
    write(log, call(), call(at=5), call(at=10, responses=None), call("other", at=DAY_S))
    page = page_of(log)
    assert "calls ≥3" in page.text("header")
    for section in ("trees", "agents", "days"):
        assert " ≥2 " in page.text(section)
