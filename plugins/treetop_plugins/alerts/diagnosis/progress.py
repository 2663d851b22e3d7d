"""Agents that are slow, silent or going in circles."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from statistics import median

from treetop.api import AgentView, Alert, AlertSettings, Tool, format_seconds
from treetop_plugins.alerts.diagnosis.common import cost_phrase, model_asked_for, workers

# Below this, three times the median holds nobody up.
_LEAST_LATENCY_S = 1.0
_LONGEST_CYCLE = 3


def straggler(settings: AlertSettings, parent: AgentView, now: float) -> Iterator[Alert]:
    """A slower model is no straggler, so workers are compared with those that asked for the same."""
    groups: dict[str, dict[AgentView, float]] = {}
    for worker in workers(parent):
        if (latency := worker.own.latency_p50_s) is not None:
            groups.setdefault(model_asked_for(worker), {})[worker] = latency
    for group in (group for group in groups.values() if len(group) >= settings.straggler_siblings):
        ordered = sorted(group.values())
        for worker, latency in group.items():
            if latency < max(
                _LEAST_LATENCY_S, ordered[len(ordered) // 2 - 1] * settings.straggler_factor
            ):
                continue
            index = bisect_left(ordered, latency)
            usual = median(ordered[:index] + ordered[index + 1 :])
            if usual > 0 and latency >= usual * settings.straggler_factor:
                yield Alert(
                    kind="straggler",
                    agent=worker.id,
                    at=worker.calls[0].time,
                    message=f"{worker.label} takes {format_seconds(latency)} a call, {latency / usual:.1f}× "
                    f"the {format_seconds(usual)} of its {len(group) - 1} siblings",
                )


def stalled(agent: AgentView, now: float) -> Iterator[Alert]:
    activity = agent.activity
    # A parent that waits for a silent child is not at fault.
    if activity.doing != "silent" or any(
        child.activity.doing == "silent" for child in agent.children
    ):
        return
    in_call = any(call.event.in_flight for call in agent.calls)
    where = f" in {activity.tool}" if activity.tool else " in a model call" * in_call
    yield Alert(
        kind="stalled",
        agent=agent.id,
        cause=str(activity.since),
        at=activity.since,
        basis="estimated",
        message=f"{agent.label} has been silent{where} for over {format_seconds(now - (activity.since or now))}; "
        "it may be stuck, or killed",
    )


def loop(settings: AlertSettings, agent: AgentView, now: float) -> Iterator[Alert]:
    if (agent.own.truncated or 0) >= settings.loop_truncations:
        cut = [call for call in agent.calls if call.truncated]
        cost = cost_phrase(cut, "; those calls cost {}")
        message = f"{agent.label} has been cut off {len(cut)} times{cost}"
        yield Alert(
            kind="loop",
            agent=agent.id,
            cause="truncation",
            at=cut[0].time,
            severity="critical",
            message=message,
        )
    repeats = len(agent.tools) - len({tool.digest for tool in agent.tools})
    tools = (
        [tool for tool in agent.tools if not tool.waits]
        if repeats >= settings.loop_repeats - 1
        else []
    )
    for period in range(1, _LONGEST_CYCLE + 1):
        run = _longest_cycle(tools, period)
        if len(run) >= settings.loop_repeats * period:
            first, last = run[0].started or 0, run[-1].started or 0
            cost = cost_phrase(
                (call for call in agent.calls if first < (call.time or 0) <= last),
                "; the repeats cost {}",
            )
            names = ", ".join(tool.name or "a tool" for tool in run[:period])
            message = f"{agent.label} called {names} {len(run) // period} times in a row with the same arguments{cost}"
            yield Alert(
                kind="loop", agent=agent.id, cause="tools", at=run[0].started, message=message
            )
            return


def _longest_cycle(tools: Sequence[Tool], period: int) -> Sequence[Tool]:
    best_end = best = length = 0
    for index, (earlier, tool) in enumerate(zip(tools, tools[period:], strict=False), period + 1):
        length = (
            length + 1
            if tool.digest == earlier.digest and tool.digest and tool.name == earlier.name
            else 0
        )
        if length > best:
            best_end, best = index, length
    return tools[best_end - best - period : best_end] if best else ()
