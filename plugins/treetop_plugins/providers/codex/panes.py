"""Reads the title of a Codex terminal's pane, such as `⠹ Fix the tests | api`."""

from collections.abc import Container, Sequence

from treetop.api import AgentView, Desk, Tool
from treetop_plugins.providers.codex.ties import Program

_ASKING = "] Action Required"
# The spinner is drawn with Braille patterns.
_SPINNER = range(0x2801, 0x2900)
_SEPARATOR = " | "
# No response calls more tools than this, so an open one is among an agent's last so many.
_LATEST_TOOLS = 64


def tool_that_may_ask(tree: AgentView) -> Tool | None:
    """Return the newest open tool of the tree that may be held up by a prompt to the user."""
    tools = []
    for agent in tree.walk():
        if agent.event.state != "running":
            continue
        turn_started = latest_turn_start(agent)
        for tool in agent.tools[-_LATEST_TOOLS:]:
            is_open = tool.ended is None and (tool.started or 0) >= turn_started
            if is_open and (tool.may_ask or tool.waiting_for):
                tools.append(tool)
    return max(tools, key=lambda tool: tool.started or 0, default=None)


def latest_turn_start(agent: AgentView) -> float:
    """Return when the agent made its first call since one that ended a turn, or else 0."""
    started = 0.0
    if agent.flights:
        started = agent.flights[0].call.event.started or 0.0
    for call in reversed(agent.calls):
        if started and call.event.stop != "tool":
            break
        started = call.event.started or started
    return started


def status_in(title: str, tool: Tool) -> str | None:
    """Return the status that a title shows while this tool is open, if it shows one."""
    if title.partition(_SEPARATOR)[0].endswith(_ASKING):
        return "question" if tool.waiting_for == "question" else "permission"
    if title and ord(title[0]) in _SPINNER:
        return "busy"
    return None


def terminal_named_after(
    desk: Desk, tree: AgentView, terminals: Sequence[Program], loaded: Container[str]
) -> Program | None:
    """Return the only terminal whose title has the thread's name.

    The name tells nothing if another of the `loaded` threads has it too.
    """
    name = tree.label.partition(": ")[2]
    namesakes = [
        each for each in desk.trees if each.label == tree.label and each.event.id in loaded
    ]
    if not name or len(namesakes) > 1:
        return None
    named = [each for each in terminals if name in _parts(desk.pane_title(each.process) or "")]
    return named[0] if len(named) == 1 else None


def _parts(title: str) -> list[str]:
    if title and ord(title[0]) in _SPINNER:
        title = title[1:].lstrip()
    return title.split(_SEPARATOR)
