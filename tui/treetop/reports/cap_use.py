"""Works out how much of the output cap an agent's responses take, finished or in flight."""

from typing import NamedTuple

from treetop.api import AgentView, InFlightCall

# A guess must not read as 100%, which would say that the response has been cut off.
_MAX_ESTIMATED_SHARE = 0.99


class CapUse(NamedTuple):
    """The size of one response as a share of its cap, with the mark to put before it."""

    share: float
    mark: str


class OutputSoFar(NamedTuple):
    """The tokens that a response in flight has put out, and their share of its cap."""

    tokens: int
    use: CapUse


def output_so_far(flight: InFlightCall, now: float) -> OutputSoFar | None:
    """Return how far a response has got, or None if its progress or its cap is unknown."""
    # Whole seconds keep a projection from changing with every frame.
    progress = flight.progress(now // 1)
    cap = flight.call.terms.cap
    if progress is None or cap is None:
        return None
    share = progress.tokens / cap.tokens
    if progress.basis == "reported":
        use = CapUse(share, "")
    else:
        use = CapUse(min(share, _MAX_ESTIMATED_SHARE), "~")
    return OutputSoFar(round(progress.tokens), use)


def cap_use(agent: AgentView, now: float, *, subtree: bool = False) -> CapUse | None:
    """Return the largest use of a cap by the agent, or with `subtree` by any descendant too."""
    members = agent.walk() if subtree and agent.busy else [agent]
    flights = [flight for member in members for flight in member.flights]
    uses = []
    figures = agent.total if subtree else agent.own
    if figures.peak_share is not None:
        # Calls in flight mark the sum of the output, but say nothing about the finished peak.
        is_marked_by_flights = flights and not figures.unsettled
        mark = "" if is_marked_by_flights else figures.mark("output")
        uses.append(CapUse(figures.peak_share, mark))
    for flight in flights:
        output = output_so_far(flight, now)
        if output is not None:
            uses.append(output.use)
    return max(uses, default=None)
