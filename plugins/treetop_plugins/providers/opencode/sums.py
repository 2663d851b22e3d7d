"""Finds the spending that OpenCode 2 adds to a session's sums and keeps in no message.

That is the call that writes the title, and the calls whose rows a revert has deleted.
"""

from treetop.api import AgentTracker, Call, Usage
from treetop_plugins.providers.opencode.records import Tokens
from treetop_plugins.providers.opencode.response import DEFAULT_CAP
from treetop_plugins.providers.opencode.tables import SessionRow


class Sums:
    """Owns the counts of each row that a session's sums include.

    Only the poller's thread calls it.
    """

    def __init__(self) -> None:
        self._rows: dict[str, tuple[Tokens, float]] = {}
        self._reported: Call | None = None

    def note(self, row_id: str, tokens: Tokens | None, cost: float | None) -> None:
        """Take the latest counts of a row."""
        if tokens is not None:
            self._rows[row_id] = (tokens, cost or 0.0)

    def report(self, session: SessionRow, tracker: AgentTracker) -> None:
        """Tell the tracker what the sums hold beyond the rows, if that has changed."""
        rest = self._rest(session)
        if rest == self._reported:
            return
        tracker.record(rest or Call(id=_call_id(session), withdrawn=True))
        self._reported = rest

    def _rest(self, session: SessionRow) -> Call | None:
        counts = session.token_counts()
        cost = session.cost or 0.0
        for tokens, row_cost in self._rows.values():
            counts = [total - count for total, count in zip(counts, tokens.counts(), strict=True)]
            cost -= row_cost
        # Sums that lack some of the rows tell nothing. Version 1 does not add to them.
        if not any(counts) or min(counts) < 0:
            return None
        uncached, output, reasoning, cache_read, cache_write = counts
        return Call(
            id=_call_id(session),
            agent=session.id,
            # The store has no time for it, and the title is written as the session begins.
            ended=session.time_created / 1000,
            usage=Usage(
                input=uncached + cache_read + cache_write,
                cache_read=cache_read,
                cache_write=cache_write,
                output=output + reasoning,
                reasoning=reasoning,
            ),
            responses=None,
            default_cap=DEFAULT_CAP,
            cost_usd=max(0.0, round(cost, 10)),
            context_tokens=0,
        )


def _call_id(session: SessionRow) -> str:
    return f"{session.id}/rest"
