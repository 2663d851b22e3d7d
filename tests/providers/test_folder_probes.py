"""What the probes of Gemini CLI and OpenCode make of command lines, pane titles and logs."""

import json
import os

import pytest

from tests.support.folder_probes import FOLDER, Desk, Process, session
from treetop.api import Tool
from treetop_plugins.providers.gemini_cli.probe import GeminiProbe
from treetop_plugins.providers.opencode.probe import OpenCodeProbe


@pytest.mark.parametrize(
    ("command", "has_row"),
    [
        ("node /bin/gemini -m flash", True),
        ("node /bin/gemini --prompt=hello", False),
        ("node /bin/gemini mcp list", False),
        ("node /bin/gemini --acp", False),
        ("opencode --agent web", True),
        ("opencode --log-level INFO serve", False),
        ("opencode run hello", False),
    ],
)
def test_only_a_screen_gets_a_row_before_its_first_prompt(command, has_row, tmp_path):
    probe = GeminiProbe([]) if "gemini" in command else OpenCodeProbe(tmp_path, [])
    assert bool(Desk(probe, [Process(7, command=command)]).look()) == has_row


@pytest.mark.parametrize(
    ("title", "status"),
    [
        ("✋  Action Required (shop)", "permission"),
        ("⏲  Working… (shop)", "busy"),
        ("✦  No Action Required (shop)", "busy"),
        ("◇  Ready (shop)", "prompt"),
        ("Gemini CLI (Ready)", None),
        (None, None),
    ],
)
def test_the_titles_of_gemini_cli(title, status):
    trees = [session("s", tool=Tool(id="t", started=120))]
    desk = Desk(GeminiProbe([]), [Process(7, command="gemini")], trees, title=title)
    assert desk.look()["s"].status == status


def test_gemini_cli_keeps_the_logs_that_its_process_has_written(tmp_path):
    (tmp_path / "projects.json").write_text(json.dumps({"projects": {FOLDER: "shop"}}))
    chats = tmp_path / "tmp/shop/chats"
    chats.mkdir(parents=True)
    for written in (50, 150):
        log = chats / f"session-{written}.jsonl"
        log.touch()
        os.utime(log, (written, written))
    desk = Desk(GeminiProbe([tmp_path / "tmp"]), [Process(7, command="gemini")])
    desk.look()
    assert desk.kept == [chats / "session-150.jsonl"]


def line(run, message):
    return f"timestamp=1970-01-01T00:02:00.100Z level=INFO run={run} message={message}\n"


def ask(run, permission):
    return line(run, f"asking id=per_1 permission={permission} patterns=x")


STEP = line("a1", "process session.id=s messageID=m")


@pytest.mark.parametrize(
    ("log", "tool", "wanted"),
    [
        (STEP + ask("a1", "bash"), {"name": "bash"}, ("permission", False)),
        (STEP + ask("a1", "edit"), {"name": "write"}, ("permission", True)),
        (STEP + ask("a1", "bash"), {"name": "bash", "running_since": 125}, ("busy", False)),
        (STEP + ask("a1", "bash"), {"name": "grep"}, ("busy", True)),
        (STEP + ask("b2", "bash"), {"name": "bash"}, ("busy", True)),
        (ask("a1", "bash") + STEP, {"name": "bash"}, ("busy", True)),
        (ask("a1", "bash"), {"name": "bash"}, (None, False)),
    ],
)
def test_which_requests_in_the_log_of_opencode_are_open(log, tool, wanted, tmp_path):
    (tmp_path / "log").mkdir()
    (tmp_path / "log/opencode.log").write_text(log)
    trees = [session("s", tool=Tool(id="t", started=120, **tool))]
    presence = Desk(OpenCodeProbe(tmp_path, []), [Process(7, command="opencode")], trees).look()[
        "s"
    ]
    assert (presence.status, presence.is_guess) == wanted
