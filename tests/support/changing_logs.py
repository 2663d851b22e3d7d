"""A home folder whose logs change, and a record of what a history must remember of them."""

import json
import os
import shutil
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from tests.support.events import T0
from tests.support.transcripts import SONNET, answer, codex_line, codex_turn, prompt

START = -60 * 86_400
"""When the first call is made, in seconds after T0. Every tree has long been still."""
HOURS_BETWEEN_CALLS = 5
EVENTS = ".local/state/treetop/events"
KINDS = ("claude", "codex", "events")

# A count of three digits can be rewritten without changing the size of its file.
_OUTPUT = 111
_OTHER_OUTPUT = 222


class Content(NamedTuple):
    """What a file holds, and when that was written."""

    data: bytes
    modified_at: float


class LoggedCall(NamedTuple):
    """A call, with the figures by which a record from the wire is matched to it."""

    number: int
    at: float

    @property
    def input(self):
        return 1000 + self.number


class Log:
    """One file. It knows how its program writes a call, and what is left of a half-written line."""

    def __init__(self, kind, path, tree, agent):
        self.kind = kind
        self.path = path
        self.tree = tree
        self.agent = agent
        self.unwritten = b""
        self._totals = (0, 0)

    @property
    def is_root(self):
        return self.agent == self.tree

    def first_lines(self, at):
        project = f"/srv/project-{int(self.tree[-1]) % 2}"
        if self.kind == "claude":
            return [self._claude_fields() | prompt(at, cwd=project, gitBranch="main")]
        if self.kind == "codex":
            parent = {} if self.is_root else {"parent_thread_id": self.tree}
            return [codex_line("session_meta", at, id=self.agent, cwd=project, **parent)]
        if self.kind == "wire":
            return [{"type": "header", "schema": 1, "ids": "global"}]
        # Every event log has the same ids, which only its scope keeps apart.
        return [{"type": "agent", "id": "w1", "parent": "root", "state": "done", "at": T0 + at}]

    def lines_of(self, call):
        if self.kind == "claude":
            message_id = f"msg_01{call.number:022}"
            line = answer(message_id, _OUTPUT, at=call.at + 2, input_tokens=call.input)
            return [self._claude_fields() | each for each in (prompt(call.at), line)]
        if self.kind == "codex":
            self._totals = (self._totals[0] + call.input, self._totals[1] + _OUTPUT)
            turn = f"turn-{call.number}"
            return codex_turn(call.at, (call.input, _OUTPUT), self._totals, turn=turn)
        event = {
            "type": "call",
            "id": f"c{call.number}",
            "agent": "w1",
            "model": SONNET,
            "started": T0 + call.at,
            "ended": T0 + call.at + 2,
            "stop": "end",
            "usage": {"input": call.input, "output": _OUTPUT},
        }
        if self.kind == "wire":
            event |= {"id": f"wire-{call.number}", "agent": self.agent, "origin": "wire"}
        return [event]

    def _claude_fields(self):
        fields = {"sessionId": self.tree, "version": "2.1.358", "isSidechain": not self.is_root}
        if not self.is_root:
            fields["agentId"] = self.agent
        return fields


class ChangingLogs:
    """Owns the logs in a home folder, and what each held when a history last saw it."""

    def __init__(self, home):
        self.home = home
        self.logs = []
        self.deleted = []
        self.calls = []
        self.at = START
        self._seen = {}
        self._numbers = count(1)
        home.mkdir(exist_ok=True)

    def start_tree(self, kind):
        session = f"{next(self._numbers):08}-1111-4111-8111-{len(self.logs):012}"
        log = self._start(kind, session, session)
        self.add_call(log)

    def start_subagent(self, root):
        log = self._start(root.kind, root.tree, f"a{next(self._numbers)}", beside=root)
        self.add_call(log)

    def add_call(self, log, *, only_half=False):
        self.at += HOURS_BETWEEN_CALLS * 3600
        call = LoggedCall(next(self._numbers), self.at)
        self.calls.append(call)
        self._append(log, log.lines_of(call), only_half=only_half)

    def add_bad_line(self, log):
        self._append(log, [["not", "a", "record"]])

    def add_wire_twin(self, call):
        """Log a call again as the tap would: with the same figures and times, and another id."""
        name = f"tap-{next(self._numbers)}"
        log = self._start("wire", name, name, at=call.at)
        self._append(log, log.lines_of(call))

    def copy(self, log):
        """Copy a log under its own name into another folder that is searched."""
        folder = f"copy-{next(self._numbers)}"
        if log.kind == "claude":
            projects = self.home / ".claude/projects"
            path = projects.joinpath(folder, *log.path.relative_to(projects).parts[1:])
        else:
            path = log.path.parent / folder / log.path.name
        _write(path, _read(log.path))
        copy = Log(log.kind, path, log.tree, log.agent)
        copy.unwritten = log.unwritten
        self.logs.append(copy)
        return copy

    def has_copy(self, log):
        """Whether another log of the same agent is there, or has been deleted."""
        others = [*self.logs, *(each for each, _ in self.deleted)]
        return any(other is not log and other.agent == log.agent for other in others)

    def move(self, log):
        """Move a log. It is not deleted, so nothing must be remembered under its old name."""
        copy = self.copy(log)
        log.path.replace(copy.path)
        self.logs.remove(log)
        self._seen.pop(log.path, None)

    def change_counts(self, log):
        """Rewrite a log in place, keeping its size and its time of modification."""
        content = _read(log.path)
        old, new = (b'tokens": %d' % _OUTPUT, b'tokens": %d' % _OTHER_OUTPUT)
        if log.kind in ("events", "wire"):
            old, new = (b'"output": %d' % _OUTPUT, b'"output": %d' % _OTHER_OUTPUT)
        _write(log.path, content._replace(data=content.data.replace(old, new, 1)))

    def drop_last_line(self, log):
        lines = log.path.read_bytes().splitlines(keepends=True)
        log.unwritten = b""
        _write(log.path, Content(b"".join(lines[:-1] or lines), T0 + self.at))

    def delete(self, log):
        self.deleted.append((log, _read(log.path)))
        self.logs.remove(log)
        log.path.unlink()

    def restore(self, log, content):
        """Bring a deleted log back, as from a backup."""
        self.deleted.remove((log, content))
        self.logs.append(log)
        _write(log.path, content)

    def note_seen(self):
        """Note that a history has seen every log as it is."""
        for log in self.logs:
            self._seen[log.path] = _read(log.path)
        # To copy an event log and then delete it is to move it.
        present = {self._seen[log.path].data for log in self.logs}
        for log, content in list(self.deleted):
            seen = self._seen.get(log.path)
            if log.kind == "events" and seen and seen.data in present:
                del self._seen[log.path]
                self.deleted.remove((log, content))

    def remembered(self):
        """The deleted logs that a history has seen, as it saw them."""
        return {path: content for path, content in self._seen.items() if not path.exists()}

    @contextmanager
    def nothing_deleted(self):
        """Put a copy with the remembered logs in place of the home, whose files stay untouched.

        The copy must have the same path, since the ids of an event log depend on that.
        """
        contents = {log.path: _read(log.path) for log in self.logs} | self.remembered()
        real_home = self.home.rename(self.home.with_name("real"))
        try:
            for path, content in contents.items():
                _write(path, content)
            yield
        finally:
            shutil.rmtree(self.home, ignore_errors=True)
            real_home.rename(self.home)

    def _start(self, kind, tree, agent, *, beside=None, at=None):
        if kind == "codex":
            path = self.home / f".codex/sessions/2026/10/03/rollout-2026-10-03-{agent}.jsonl"
        elif kind == "claude" and beside:
            path = beside.path.with_suffix("") / f"subagents/agent-{agent}.jsonl"
        elif kind == "claude":
            path = self.home / f".claude/projects/-srv-app/{tree}.jsonl"
        else:
            path = self.home / EVENTS / f"{tree}.treetop.jsonl"
        log = Log(kind, path, tree, agent)
        self.logs.append(log)
        _write(path, Content(b"", T0 + self.at))
        self._append(log, log.first_lines(at or self.at))
        return log

    def _append(self, log, lines, *, only_half=False):
        data = log.unwritten + b"".join(json.dumps(line).encode() + b"\n" for line in lines)
        end = len(data) - 40 if only_half else len(data)
        log.unwritten = data[end:]
        with log.path.open("ab") as file:
            file.write(data[:end])
        os.utime(log.path, (T0 + self.at + 2, T0 + self.at + 2))


def _read(path):
    return Content(path.read_bytes(), path.stat().st_mtime)


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.data)
    os.utime(path, (content.modified_at, content.modified_at))
