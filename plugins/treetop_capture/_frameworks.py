"""Asks the agent frameworks that the program has imported which agent is running."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import NamedTuple

from ._workers import current_worker

_LANGGRAPH_SEND = "__pregel_push"


class FrameworkAgent(NamedTuple):
    """An agent as a framework knows it. Calls with equal `owner` and `key` share a row."""

    owner: object
    """The worker or run that the agent belongs to. The row is forgotten with it."""
    key: object
    label: str


def framework_agent() -> FrameworkAgent | None:
    """Returns the running agent. One that runs inside a LangGraph node comes before the node."""
    for find in (_openai_agent, _pydantic_agent, _langgraph_node):
        # This fails if the framework is not imported, is not running, or has changed.
        with suppress(Exception):
            if agent := find():
                return agent
    return None


def _openai_agent() -> FrameworkAgent | None:
    # Spans are kept even when tracing is off, but they then have no ids by which to find a parent.
    span = sys.modules["agents"].get_current_span()
    while span.span_data.type != "agent":
        span = span._prev_span_token.old_value
    name = str(span.span_data.name)
    return FrameworkAgent(current_worker(), name, name)


def _pydantic_agent() -> FrameworkAgent | None:
    name = sys.modules["pydantic_ai._run_context"].get_current_run_context().agent.name
    return FrameworkAgent(current_worker(), name, str(name)) if name else None


def _langgraph_node() -> FrameworkAgent | None:
    config = sys.modules["langchain_core.runnables.config"].var_child_runnable_config.get()
    metadata = config["metadata"]
    # The namespace is `node:task`, after that of each enclosing graph's node and a bar.
    *enclosing, _ = metadata["langgraph_checkpoint_ns"].split("|")
    names = [part.partition(":")[0] for part in enclosing] + [metadata["langgraph_node"]]
    # Each `Send` of a fan-out has a number, and is a worker of its own.
    path = metadata["langgraph_path"]
    branch = path[1] if path[0] == _LANGGRAPH_SEND else 0
    # A run's nodes move between threads and tasks, but this function is made once for each run.
    runtime = config["configurable"].get("__pregel_runtime")
    run = runtime.stream_writer if runtime else current_worker()
    return FrameworkAgent(run, (*enclosing, names[-1], branch), "/".join(names))
