"""Works out what the store's sums hold beyond the single calls in the log."""

from collections.abc import Iterable, Iterator

from treetop.api import Call, Usage
from treetop_plugins.providers.hermes.log import Response
from treetop_plugins.providers.hermes.records import SessionRow, Sums, UsageRow

_COUNTS = Sums.__struct_fields__


class LoggedCalls:
    """Owns the totals of one session's logged calls, by model."""

    def __init__(self) -> None:
        self._by_model: dict[str | None, UsageRow] = {}

    def add(self, response: Response) -> None:
        """Count a call that is reported by itself."""
        usage = response.usage
        cache_read = usage.cache_read or 0
        row = UsageRow(
            model=response.model,
            api_call_count=1,
            input_tokens=(usage.input or 0) - cache_read,
            cache_read_tokens=cache_read,
            output_tokens=usage.output or 0,
            last_seen=response.at,
        )
        _add(self._by_model.setdefault(row.model, UsageRow(model=row.model)), row)

    def beyond(self, session: SessionRow, rows: list[UsageRow], at: float | None) -> Iterator[Call]:
        """Yield calls for all else that was spent. `at` dates a sum that has no time."""
        main_rows = [row for row in rows if not row.task]
        if older := _without_usage_rows(session, main_rows, at):
            main_rows.append(older)
        for (task, model), total in _totals(row for row in rows if row.task).items():
            call = _sum_call(f"{session.id}/{task}/{model}", total)
            call.context_tokens = 0
            yield call

        stored = {model: total for (_, model), total in _totals(main_rows).items()}
        logged = {model: UsageRow(model=model) for model in stored}
        for model, total in self._by_model.items():
            # The `sessions` row holds the calls of every model under the name of the first.
            stored_as = model if model in stored else session.model
            if stored_as in logged:
                _add(logged[stored_as], total)
        for model, total in stored.items():
            yield from _beyond_log(f"{session.id}/{model}", total, logged[model])


def _beyond_log(name: str, stored: UsageRow, logged: UsageRow) -> Iterator[Call]:
    """Yield the calls whose lines are gone, and the counts that no line has."""
    if not logged.api_call_count:
        yield _sum_call(f"{name}/sum", stored)
        return
    covered_calls = logged.api_call_count
    rest = Usage.fitted(
        input=max(0, stored.whole_input - logged.whole_input),
        cache_read=max(0, stored.cache_read_tokens - logged.cache_read_tokens),
        output=max(0, stored.output_tokens - logged.output_tokens),
    )
    if rest.input or rest.output:
        responses = stored.api_call_count - logged.api_call_count
        yield Call(
            id=f"{name}/sum",
            requested_model=stored.model,
            ended=stored.first_seen or stored.last_seen,
            usage=rest,
            responses=responses if responses > 0 else None,
        )
        covered_calls += 1
    elif 0 < stored.api_call_count < covered_calls:
        covered_calls = stored.api_call_count  # The log is ahead of the store.
    yield Call(
        id=f"{name}/breakdown",
        requested_model=stored.model,
        # It comes just before the last call, which is the one to show as the agent's latest.
        ended=(logged.last_seen or 1) - 0.001,
        usage=Usage(cache_write=stored.cache_write_tokens, reasoning=stored.reasoning_tokens),
        responses=0,
        breakdown_of=covered_calls,
    )


def _sum_call(call_id: str, total: UsageRow) -> Call:
    usage = Usage.fitted(
        input=total.whole_input,
        cache_read=total.cache_read_tokens,
        cache_write=total.cache_write_tokens,
        output=total.output_tokens,
        reasoning=total.reasoning_tokens,
    )
    return Call(
        id=call_id,
        requested_model=total.model,
        ended=total.last_seen,
        stop="end",
        usage=usage,
        responses=total.api_call_count or None,
    )


def _without_usage_rows(
    session: SessionRow, rows: list[UsageRow], at: float | None
) -> UsageRow | None:
    """Return what only the `sessions` row holds, since older versions wrote no usage rows."""
    rest = UsageRow(model=session.model, first_seen=session.started_at)
    rest.last_seen = session.started_at if rows else at
    for name in _COUNTS:
        in_rows = sum(getattr(row, name) for row in rows)
        setattr(rest, name, max(0, getattr(session, name) - in_rows))
    return rest if rest.whole_input or rest.output_tokens else None


def _totals(rows: Iterable[UsageRow]) -> dict[tuple[str, str | None], UsageRow]:
    """Add up the rows by task and model. The store also splits them by who bills them."""
    totals: dict[tuple[str, str | None], UsageRow] = {}
    for row in rows:
        if row.whole_input or row.output_tokens:
            _add(totals.setdefault((row.task, row.model), UsageRow(model=row.model)), row)
    return totals


def _add(total: UsageRow, row: UsageRow) -> None:
    for name in _COUNTS:
        setattr(total, name, getattr(total, name) + getattr(row, name))
    total.first_seen = min(filter(None, [total.first_seen, row.first_seen]), default=None)
    total.last_seen = max(filter(None, [total.last_seen, row.last_seen]), default=None)
