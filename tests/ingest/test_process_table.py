"""The table of processes finds programs by name, and reads little."""

import os
import subprocess
import sys

import pytest

from treetop.ingest import process_table
from treetop.ingest.process_table import ProcessTable, names_from


@pytest.mark.parametrize(
    ("name", "command", "expected"),
    [
        ("codex", "/opt/codex resume", {"codex"}),
        ("MainThread", "node --no-warnings /bin/gemini -y", {"MainThread", "node", "gemini"}),
        ("node", "/bin/node -r ./hook.js cli/acme.mjs", {"node", "acme"}),
        ("python3", "python3 -c acme", {"python3"}),
        ("vim", "vim codex.js", {"vim"}),
        ("kthreadd", "", {"kthreadd"}),
    ],
)
def test_the_names_that_a_process_goes_by(name, command, expected):
    assert names_from(name, command.split()) == expected


def test_an_old_process_is_not_read_again_unless_it_is_a_shell(monkeypatch):
    def names_of(pid):
        read.append(pid)
        return frozenset({"bash" if pid == 1 else "editor"})

    read = []
    pids = {1, 2}
    monkeypatch.setattr(process_table, "_YOUNG_S", 0)
    monkeypatch.setattr(process_table, "_running_pids", pids.copy)
    monkeypatch.setattr(process_table, "_names_of", names_of)
    monkeypatch.setattr(process_table, "_newest_pid", lambda: str(max(pids)))
    table = ProcessTable()
    assert table.refresh()
    assert not table.refresh()
    pids.add(3)
    assert table.refresh()
    table._shells_due_at = 0
    table.refresh()
    assert read == [1, 2, 3, 1]


def test_a_process_stays_one_object_and_is_gone_as_a_zombie():
    table = ProcessTable()
    with subprocess.Popen(["sleep", "60"]) as child:
        (process,) = table.processes({child.pid})
        assert table.processes({child.pid})[0] is process
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert table.processes({child.pid}) == []


def test_another_users_processes_are_left_out(monkeypatch):
    other_user = os.getuid() + 1
    assert process_table._names_of(os.getpid())
    monkeypatch.setattr(os, "getuid", lambda: other_user)
    assert not process_table._names_of(os.getpid())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems need psutil for the list")
def test_psutil_is_not_imported_while_no_process_matches():
    code = """
import sys
from treetop.ingest.process_table import ProcessTable
table = ProcessTable()
table.refresh()
assert table.processes(table.pids_named(["no such program"])) == []
assert "psutil" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
