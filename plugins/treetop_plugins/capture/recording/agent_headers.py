"""Finds the agent that a request's headers name.

The agent programs send the same ids that they write in their own logs, so a call that is seen both
ways belongs to one agent.
"""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from treetop.api import Agent

AGENT_HEADERS = (
    "thread-id",
    "x-claude-code-agent-id",
    "x-claude-code-parent-agent-id",
    "x-claude-code-session-id",
    "x-codex-parent-thread-id",
    "x-codex-turn-metadata",
    "x-opencode-parent-session-id",
    "x-opencode-session",
    "x-opencode-session-id",
    "x-parent-session-id",
    "x-session-id",
    "x-treetop-agent",
    "x-treetop-parent",
)
MAX_NAME_LENGTH = 200
# Codex's name for an agent is a path, of which the last part is the label.
_CODEX_AGENT_NAME = re.compile(r'"agent_name"\s*:\s*"(?:[^"]*/)?([^"/]+)"')


def named_agent(headers: Mapping[str, str], scope: str) -> Agent | None:
    """Return the agent that the headers name, if they name one.

    A name that the user chose is prefixed with `scope`, which keeps two runs' agents apart.
    """
    return (
        _users_agent(headers, scope)
        or _claude_code_agent(headers)
        or _codex_agent(headers)
        or _opencode_agent(headers)
    )


def _users_agent(headers: Mapping[str, str], scope: str) -> Agent | None:
    name = _first_header(headers, "x-treetop-agent")
    if name is None:
        return None
    agent = Agent(id=_scoped(scope, name), provider="tap")
    if parent := _first_header(headers, "x-treetop-parent"):
        agent.parent = _scoped(scope, parent)
    return agent


def _claude_code_agent(headers: Mapping[str, str]) -> Agent | None:
    session = _first_header(headers, "x-claude-code-session-id")
    if session is None:
        return None
    subagent = _first_header(headers, "x-claude-code-agent-id")
    if subagent is None:
        return Agent(id=session, label="claude-code", provider="claude-code")
    parent = _first_header(headers, "x-claude-code-parent-agent-id") or session
    return Agent(id=subagent, parent=parent, provider="claude-code")


def _codex_agent(headers: Mapping[str, str]) -> Agent | None:
    thread = _first_header(headers, "thread-id")
    if thread is None:
        return None
    parent = _first_header(headers, "x-codex-parent-thread-id")
    if parent is None:
        return Agent(id=thread, label="codex", provider="codex")
    name = _CODEX_AGENT_NAME.search(headers.get("x-codex-turn-metadata", ""))
    return Agent(id=thread, parent=parent, label=name[1] if name else None, provider="codex")


def _opencode_agent(headers: Mapping[str, str]) -> Agent | None:
    session = _first_header(headers, "x-opencode-session-id", "x-opencode-session", "x-session-id")
    # Other programs send `x-session-id` too, but OpenCode's ids have this prefix.
    if session is None or not session.startswith("ses_"):
        return None
    parent = _first_header(headers, "x-opencode-parent-session-id", "x-parent-session-id")
    if parent is None:
        return Agent(id=session, label="opencode", provider="opencode")
    return Agent(id=session, parent=parent, provider="opencode")


def _first_header(headers: Mapping[str, str], *names: str) -> str | None:
    for name in names:
        if value := headers.get(name, "").strip():
            return value[:MAX_NAME_LENGTH]
    return None


def _scoped(scope: str, header_value: str) -> str:
    """A name is sent as UTF-8, raw or percent-encoded, and arrives decoded as Latin-1."""
    name = unquote(header_value.encode("latin-1"))
    return f"{scope}::{name}"
