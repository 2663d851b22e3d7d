"""The `runaway` alert: a response in flight is already far longer than any that its siblings gave.

It comes long before `near_cap`, and only from counted tokens, never from a projection.
"""

from collections.abc import Iterator, Sequence

from treetop.api import AgentView, Alert, CallView, format_tokens
from treetop.api.analysis import by_role_and_model

_LEAST_CAP_SHARE = 0.25
_LEAST_FACTOR = 5
_LEAST_SIBLINGS = 4


def find_runaways(workers: Sequence[AgentView]) -> Iterator[Alert]:
    if not any(map(_long_responses, workers)):
        return
    for alike in by_role_and_model(workers):
        for worker in alike:
            for call in _long_responses(worker):
                yield from _compare(worker, call, alike)


def _long_responses(worker: AgentView) -> list[CallView]:
    calls = (flight.call for flight in worker.flights)
    return [call for call in calls if (call.cap_share or 0) > _LEAST_CAP_SHARE]


def _compare(worker: AgentView, call: CallView, alike: list[AgentView]) -> Iterator[Alert]:
    peaks = [
        sibling.own.peak_output
        for sibling in alike
        if sibling is not worker and sibling.own.peak_output and _knows_its_sizes(sibling)
    ]
    output = call.output or 0
    if len(peaks) < _LEAST_SIBLINGS or output < _LEAST_FACTOR * max(peaks):
        return
    is_reported = call.event.basis in (None, "reported")
    mark = "" if is_reported else call.figures.mark("output")
    yield Alert(
        kind="runaway",
        agent=worker.id,
        cause=call.event.id,
        basis="reported" if is_reported else "estimated",
        message=f"{worker.label} is {mark}{format_tokens(output)} tokens into one response, and "
        f"none from its {len(peaks)} siblings passed {format_tokens(max(peaks))}. "
        "Stop it if it has no reason to write so much.",
    )


def _knows_its_sizes(sibling: AgentView) -> bool:
    """A placeholder count would make the sibling's responses look shorter than they were."""
    return not sibling.own.unsettled
