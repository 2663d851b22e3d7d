"""Presses keys on every screen, and times each until the terminal shows its answer."""

import re
import time
from pathlib import Path
from typing import NamedTuple

ENTER = "\r"
ESCAPE = "\x1b"
DOWN = "\x1b[B"
PAGE_DOWN = "\x1b[6~"
BACKSPACE = "\x7f"
# A key has been dealt with when the process has been all but idle for this long.
_QUIET_S = 0.08
_IDLE_SHARE = 0.1
_LONGEST_WAIT_S = 30


class Step(NamedTuple):
    """A key, which is answered when the screen has changed and matches a regular expression."""

    name: str
    key: str
    pattern: str


class Answer(NamedTuple):
    """The milliseconds until a key's answer, and until the last change that followed it."""

    painted_ms: float
    finished_ms: float
    painted_cpu_ms: float


class _Output(NamedTuple):
    after_ms: float
    cpu_ms: float
    data: bytes


def _steps(screen, pattern, *keys):
    return [Step(f"{screen}: {name}", key, pattern) for name, key in keys]


def _without(words):
    """Return a pattern for a screen from which these words have gone."""
    return f"(?s)^(?!.*{words})"


def _visit(screen, key, pattern, *keys, closed_by=ESCAPE):
    """Open a screen, press keys on it, and go back to the tree."""
    return [
        *_steps(screen, pattern, ("open", key), *keys),
        *_steps(screen, _TREE, ("close", closed_by)),
    ]


_TREE = "─ agents ─"
_NO_SORT_LIST = _without("the order in which")
_REPORT = "Adding up|costliest agents"
_MOVES = (("down", "j"), ("up", "k"))
_JUMPS = (("last row", "G"), ("first row", "g"))
TOUR = [
    *_steps("tree", _TREE, *_MOVES, ("page down", PAGE_DOWN), *_JUMPS),
    *_steps("tree", _TREE, ("fold", " "), ("unfold", " "), ("fold all", "z"), ("unfold all", "z")),
    *_steps("tree", _TREE, ("own share", "o"), ("subtree", "o")),
    *_steps("sort", "the order in which", ("open", "s"), *_MOVES),
    *_steps("sort", _NO_SORT_LIST, ("by cost", "c")),
    *_steps("sort", _TREE, ("reverse", "S")),
    *_steps("sort", "the order in which", ("open", "s")),
    *_steps("sort", _NO_SORT_LIST, ("by start", "u")),
    *_steps("filter", "label, model", ("open", "/")),
    *_steps("filter", r"\d rows?", ("type", "w"), ("type", "7"), ("delete", BACKSPACE)),
    *_steps("filter", _TREE, ("close", ESCAPE), ("last row", "G"), ("first row", "g")),
    *_visit("agent", ENTER, "cost by cause", *_MOVES, *_JUMPS, ("subtree", "o")),
    *_visit("alerts", "a", "─ kinds ─", *_MOVES, closed_by="a"),
    *_visit("timeline", "t", "Laying out|critical path", *_MOVES, closed_by="t"),
    *_visit("report", "r", _REPORT, ("group", "l")),
    *_steps("what-if", "every model", ("open", "w"), ("down", DOWN)),
    *_steps("what-if", "as if they ran on", ("choose", ENTER), ("type", "g"), ("down", DOWN)),
    *_steps("what-if", _without("as if they ran on"), ("choose", ENTER)),
    *_steps("what-if", _TREE, ("close", ESCAPE)),
    *_visit("compare", "c", "Adding up|selected tree", closed_by="c"),
    *_visit("explain", "e", "─ findings ─", ("scope", "l"), closed_by="e"),
    *_visit("sources", "!", "Adding up|Looked in", closed_by="!"),
    *_visit("help", "?", "Marks", closed_by="?"),
    *_visit("themes", "T", "type to search", ("preview", DOWN)),
    *_steps("palette", "Search for", ("open", ":")),
    *_steps("palette", "│ w", ("type", "w"), ("type", "7")),
    *_steps("palette", _without("│ w7"), ("close", ESCAPE)),
]


def take_step(terminal, step):
    """Press a key, and return its timing. Drawing is slow, so it waits until all has arrived."""
    before = _look(terminal)
    outputs = _record(terminal, step.key)
    painted = None
    for output in outputs:
        terminal.draw(output.data)
        if painted is None and _look(terminal) != before and _shows(terminal, step.pattern):
            painted = output
    assert painted is not None, f"{step.name} was not answered:\n{terminal.text()}"
    return Answer(painted.after_ms, outputs[-1].after_ms, painted.cpu_ms)


def _record(terminal, key):
    """Press a key, and return what the process writes until it comes to rest."""
    pid = terminal.process.pid
    outputs = []
    cpu_before, _ = _scheduled_s(pid)
    began = time.perf_counter()
    terminal.press(key)
    is_at_rest = False
    while not (is_at_rest and (outputs or time.perf_counter() - began > 1)):
        assert time.perf_counter() - began < _LONGEST_WAIT_S, f"{key!r} kept the process busy"
        busy_before = sum(_scheduled_s(pid))
        data = terminal.receive(_QUIET_S)
        after_ms = 1000 * (time.perf_counter() - began)
        cpu_s, queued_s = _scheduled_s(pid)
        if data:
            outputs.append(_Output(after_ms, 1000 * (cpu_s - cpu_before), data))
        is_at_rest = not data and cpu_s + queued_s - busy_before < _IDLE_SHARE * _QUIET_S
    return outputs


def _scheduled_s(pid):
    """Return how long a process's threads have run, and how long they have queued for a core."""
    threads = [path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return tuple(sum(int(fields[column]) for fields in threads) / 1e9 for column in (0, 1))


def _look(terminal):
    """Return the cells with their colours, since some cursors are only a colour."""
    return [dict(terminal.screen.buffer[y]) for y in range(terminal.screen.lines)]


def _shows(terminal, pattern):
    return re.search(pattern, "\n".join(terminal.screen.display)) is not None
