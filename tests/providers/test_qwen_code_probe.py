"""Whether a Qwen Code session is alive, with a shell as a stand-in for the program."""

import json
import re
import shutil
import subprocess
import time

import pytest

from tests.support.events import append
from treetop.testing import make_context, read, run_probe
from treetop_plugins.providers.qwen_code import QwenCode
from treetop_plugins.providers.qwen_code.probe import QwenProbe


@pytest.fixture
def qwen(tmp_path):
    program = tmp_path / "qwen"
    program.symlink_to(shutil.which("sh"))
    with subprocess.Popen([program], stdin=subprocess.PIPE, cwd=tmp_path) as process:
        yield process


def open_session(folder, pid, started_at):
    chats = folder / "projects" / re.sub(r"[^a-zA-Z0-9]", "-", str(folder)) / "chats"
    runtime = {"pid": pid, "session_id": "s", "work_dir": str(folder), "started_at": started_at}
    append(chats / "s.runtime.json", runtime)
    (folder / "sessions").mkdir()
    (folder / f"sessions/{pid}.json").write_text(json.dumps({}))
    return QwenProbe([folder / "projects"])


def logged_trees(folder):
    prompt = {"uuid": "u", "parentUuid": None, "sessionId": "s", "type": "user"}
    prompt |= {"timestamp": "2020-01-01T00:00:00Z", "message": {"parts": []}}
    append(folder / "s.jsonl", prompt)
    return read(QwenCode(make_context(folder)), folder / "s.jsonl").trees


@pytest.mark.parametrize(("is_killed", "status"), [(True, None), (False, "prompt")])
def test_a_session_ends_with_its_process(is_killed, status, qwen, tmp_path):
    probe = open_session(tmp_path, qwen.pid, time.time())
    trees = logged_trees(tmp_path)
    (event,) = run_probe(probe, trees)
    assert (event.id, event.presence.pid, event.presence.alive) == ("s", qwen.pid, True)

    qwen.communicate()
    if not is_killed:
        (tmp_path / f"sessions/{qwen.pid}.json").unlink()
    (event,) = run_probe(probe, trees)
    assert (event.presence.alive, event.presence.status) == (False, status)


def test_a_process_that_is_younger_than_the_session_has_only_its_pid(qwen, tmp_path):
    assert run_probe(open_session(tmp_path, qwen.pid, time.time() - 60)) == []


@pytest.mark.parametrize("session_id", ["", "../s", "s" * 5000], ids=["empty", "path", "long"])
def test_a_runtime_file_without_a_usable_id_names_no_session(session_id, qwen, tmp_path):
    probe = open_session(tmp_path, qwen.pid, time.time())
    (path,) = tmp_path.rglob("*.runtime.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"session_id": session_id}))
    assert run_probe(probe) == []
