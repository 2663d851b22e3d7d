"""What becomes of a session's presence and quotas in an exported log and over a link."""

import msgspec
import pytest

from tests.support.cli import pick, snapshot
from tests.support.events import T0, Model, call, write
from treetop.api import Agent, Presence, Quota, Tool, View
from treetop.api._event_log import header_line
from treetop.ingest.remote_stream import RemoteStream, Sync
from treetop.reports.export import Exporter

QUOTA = Quota(provider="codex", name="5h", used=0.5, at=T0, resets_at=T0 + 9000)
IN_A_TOOL = [
    Agent(id="w", state="running", at=T0),
    call(stop="tool"),
    Tool(id="t", agent="w", name="bash", started=T0 + 2),
]


def session(**fields):
    return Agent(id="w", presence=Presence(pid=7, process_started=T0 - 5, since=T0 + 3, **fields))


def send(stream, *events, now=T0):
    """Send the events as the whole history of a new link, and return what the stream emits."""
    stream.restart()
    records = [Sync(T0, loaded=False), *events, Sync(T0, loaded=True)]
    lines = header_line(global_ids=True) + msgspec.json.Encoder().encode_lines(records)
    return list(stream.feed(lines, now))


@pytest.mark.parametrize(
    ("presence", "wanted"),
    [
        ({"alive": True, "status": "permission"}, ("waiting", "permission", None)),
        ({"alive": True, "status": "prompt"}, ("waiting", "prompt", None)),
        ({"alive": True, "status": "busy"}, ("running", None, None)),
        ({"alive": True, "status": "permission", "is_guess": True}, ("running", None, None)),
        ({"alive": False, "status": "busy"}, ("failed", None, "process_died")),
        ({"alive": False, "status": "prompt"}, ("done", None, None)),
    ],
)
def test_an_exported_log_has_the_state_that_the_presence_gave(presence, wanted):
    exported = Exporter().changes(Model(*IN_A_TOOL, session(**presence)).view())
    agent = Model(*exported).agent("w")
    assert (agent.state, agent.activity.waiting_for, agent.activity.error) == wanted
    assert (agent.event.presence, agent.alive) == (None, None)


def test_an_exported_death_raises_one_alert_for_the_whole_tree():
    child = Agent(id="child", parent="w", state="running", at=T0 + 2)
    exported = Exporter().changes(Model(*IN_A_TOOL, child, session(alive=False)).view())
    assert Model(*exported).alerts() == [("failed", "w")]
    assert Model(*exported).agent("child").state == "failed"


def test_the_exported_state_goes_back_when_the_prompt_is_answered():
    model = Model(*IN_A_TOOL, session(alive=True, status="permission"))
    exporter = Exporter()
    reader = Model(*exporter.changes(model.view()))
    model.add(session(alive=True, status="busy"))
    assert reader.add(*exporter.changes(model.view())).agent("w").activity.doing == "tool"


def test_presence_in_a_file_is_ignored(log):
    result = snapshot(write(log, *IN_A_TOOL, session(alive=True, status="permission")))
    assert pick(result["agents"][0], "pid", "alive", "waiting_for") == (None, None, None)
    assert result["problems"] == []


def test_skew_moves_the_times_that_the_hosts_clock_gave():
    sent = session(alive=True)
    sent.quotas = (QUOTA,)
    (agent,) = send(RemoteStream("far"), sent, now=T0 + 3600)
    assert (agent.presence.since, agent.presence.process_started) == (T0 + 3603, T0 - 5)
    assert (agent.quotas[0].at, agent.quotas[0].resets_at) == (T0 + 3600, T0 + 9000)


@pytest.mark.parametrize(("alive", "while_down"), [(True, None), (False, False)])
def test_only_a_death_is_still_known_while_the_link_is_down(alive, while_down):
    stream = RemoteStream("far")
    viewer = Model(*send(stream, *IN_A_TOOL, session(alive=alive)))
    assert viewer.add(*stream.link_lost()).agent("w").alive is while_down
    assert viewer.add(*send(stream, *IN_A_TOOL, session(alive=alive))).agent("w").alive is alive


def test_a_prompt_fires_once_although_the_link_drops():
    host = Model(*IN_A_TOOL, session(alive=True, status="permission"))
    history = Exporter(keeps_presence=True).changes(host.view())
    stream = RemoteStream("far")
    viewer = Model(*send(stream, *history))
    viewer.view(100)
    viewer.add(*stream.link_lost()).view(110)
    viewer.add(*send(stream, *history)).view(120)
    assert [alert.kind for alert in viewer.fired] == ["needs_you"]


def test_a_presence_that_ended_while_the_link_was_down_is_gone():
    stream = RemoteStream("far")
    viewer = Model(*send(stream, *IN_A_TOOL, session(alive=True, status="permission")))
    agent = viewer.add(*send(stream, *IN_A_TOOL)).agent("w")
    assert (agent.pid, agent.activity.doing, len(agent.calls)) == (None, "tool", 1)


def test_a_quota_is_exported_once_although_its_agent_has_left_the_view():
    view = View(now=T0, quotas=((None, QUOTA),))
    exporter = Exporter()
    exported = exporter.changes(view)
    assert exporter.changes(view) == []

    viewer = Model(*send(RemoteStream("far"), *exported))
    assert viewer.view().trees == ()
    assert viewer.view().quotas == ((None, QUOTA),)
