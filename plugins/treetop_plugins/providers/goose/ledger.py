"""Makes a session's calls from `usage_ledger`, the one table that forks do not copy."""

from collections import defaultdict, deque

from treetop.api import AgentTracker, Call, Usage
from treetop_plugins.providers.goose.records import LedgerRow, MessageUsage, ModelConfig, SessionRow

_Counts = tuple[int | None, int | None]


class Ledger:
    """Owns a session's sums, and the calls whose messages have not been read yet.

    Only the poller's thread calls it.
    """

    def __init__(self, tracker: AgentTracker) -> None:
        self._tracker = tracker
        self.rewind()

    def rewind(self) -> None:
        """Prepare to be given the session's rows from the first."""
        self.last_id = 0
        self._unclaimed: dict[_Counts, deque[Call]] = defaultdict(deque)
        self._claimed_in_vain: set[_Counts] = set()
        self._input = 0
        self._output = 0
        self._cache_read = 0
        self._cache_write = 0

    def is_late(self, row: LedgerRow) -> bool:
        """Return whether a new row's message has been read before it."""
        return (row.input_tokens, row.output_tokens) in self._claimed_in_vain

    def add(self, row: LedgerRow) -> None:
        """Count a row. Its message, if it gets one, adds the times and the stop reason."""
        self.last_id = row.id
        self._input += row.input_tokens or 0
        self._output += row.output_tokens or 0
        self._cache_read += row.cache_read_tokens or 0
        self._cache_write += row.cache_write_tokens or 0
        call = Call(
            id=f"usage-{row.id}",
            model=row.model or None,
            ended=row.created_timestamp,
            usage=row.usage(),
            # Any other cost is only Goose's estimate.
            cost_usd=row.cost if row.cost_source == "provider_reported" else None,
        )
        if row.cost_source == "carried_forward":
            # This sums the calls from before the store had a ledger. Its time is that of a resume.
            call.responses = None
            call.ended = self._tracker.agent.started
            call.context_tokens = 0
        elif row.is_compaction:
            call.context_tokens = 0
            self._tracker.compacted(row.created_timestamp)
        else:
            self._unclaimed[row.input_tokens, row.output_tokens].append(call)
        self._tracker.record(call)

    def claim(self, usage: MessageUsage) -> Call | None:
        """Return a message's call. No id joins the two, so it is the first with the same counts."""
        counts = (usage.input_tokens, usage.output_tokens)
        calls = self._unclaimed.get(counts)
        if calls is None:
            self._claimed_in_vain.add(counts)
            return None
        if len(calls) == 1:
            del self._unclaimed[counts]
        return calls.popleft()

    def remainder(self, session: SessionRow, config: ModelConfig) -> list[Call]:
        """Return a sum for whatever the session has spent beyond its rows, as in an older store."""
        input_tokens = _excess(session.accumulated_input_tokens, self._input)
        output_tokens = _excess(session.accumulated_output_tokens, self._output)
        if not input_tokens and not output_tokens:
            return []
        usage = Usage.fitted(
            input=input_tokens,
            output=output_tokens,
            cache_read=_excess(session.accumulated_cache_read_tokens, self._cache_read),
            cache_write=_excess(session.accumulated_cache_write_tokens, self._cache_write),
        )
        call = Call(
            id=f"{session.id}/sum",
            agent=session.id,
            requested_model=config.model_name,
            ended=session.updated,
            usage=usage,
            responses=None,
            context_tokens=session.context_tokens,
        )
        return [call]


def _excess(total: int | None, counted: int) -> int | None:
    return None if total is None else max(total - counted, 0)
