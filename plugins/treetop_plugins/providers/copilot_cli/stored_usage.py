"""Gives the usage that a log lacks, from `session-store.db`, which has a row for each response.

Older releases log only the output tokens of a response. A row shares no id with the log, so it is
matched to a message by its agent, its output and its time. Newer releases log usage records as
well, and the store is opened for them only if a rewind has deleted some.
"""

import logging
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from treetop.api import Agent, Call, Event, EventDiffer, Usage
from treetop_plugins.providers.copilot_cli.conversation import Conversation
from treetop_plugins.providers.copilot_cli.records import ModelMetrics, Response

logger = logging.getLogger(__name__)

_TABLE = "assistant_usage_events"
_NEW_ROWS = f"select * from {_TABLE} where session_id = ? and id > ? order by id"
# The columns are the fields of a usage record, in snake case.
_KEYS_BY_COLUMN = {field.name: field.encode_name for field in msgspec.structs.fields(Response)}
# A row is written just before its message, but on a busy machine they can be seconds apart.
_SAME_RESPONSE_S = 30.0
# A row can be dated a moment after its usage record, but by less than this.
_ROW_DELAY_S = 0.25


class Row(msgspec.Struct):
    """A row of the store."""

    id: int
    created_at: datetime
    response: Response
    agent_id: str | None = None

    @property
    def at(self) -> float:
        """When the response ended. SQLite's own times are in UTC, and do not say so."""
        return self.created_at.replace(tzinfo=self.created_at.tzinfo or UTC).timestamp()


class _Run(msgspec.Struct):
    """A stretch of a session in one process. A resume can bring another release."""

    started: float
    has_usage_records: bool = False
    needs_store: bool = False
    is_rewound: bool = False


class StoredUsage:
    """Owns the calls and the rows that await their match. Only the reader's thread calls it."""

    def __init__(self, log: Path, session_id: str, started: float) -> None:
        self.is_fork = False
        self._path = log.parent.parent.parent / "session-store.db"
        self._session_id = session_id
        self._runs = [_Run(started)]
        self._unmatched_calls: list[Call] = []
        self._unmatched_rows: list[Row] = []
        self._counted_row_ids: set[int] = set()
        self._last_row_id = 0
        self._version: list[tuple[int, int]] | None = None
        self._input_totals: dict[str, Call] = {}
        self._given_totals = EventDiffer()

    @property
    def run_has_usage_records(self) -> bool:
        """Whether the release that writes the log at this point logs its usage."""
        return self._runs[-1].has_usage_records

    def exists(self) -> bool:
        """Return whether there is a store. A log can have been copied without it."""
        return self._path.exists()

    def note_new_run(self, at: float) -> None:
        """The session goes on from this time, possibly under another release."""
        self._runs.append(_Run(at))

    def note_rewind(self, last_kept_at: float, at: float) -> None:
        """The lines between these two times were deleted, so only rows tell of their calls."""
        self._runs.append(_Run(last_kept_at + _ROW_DELAY_S, needs_store=True, is_rewound=True))
        self.note_new_run(at)
        self._version = None

    def note_usage_record(self, call: Call) -> None:
        """The log has a call's usage, so from here on the rows would count a second time."""
        if self._runs[-1].needs_store:
            self.note_new_run(call.started or call.ended or 0)
        self._runs[-1].has_usage_records = True

    def note_message(self, call: Call) -> None:
        """The log has a response without its usage."""
        self._runs[-1].needs_store = True
        self._unmatched_calls.append(call)
        self._version = None

    def note_compaction(self, call: Call) -> None:
        """The log has the usage of a compaction, whose row must not count as another call."""
        if not self.run_has_usage_records:
            self._unmatched_calls.append(call)

    def note_totals(self, at: float, metrics: Mapping[str, ModelMetrics]) -> None:
        """Keep the input of each model from `session.shutdown`, in case that there are no rows.

        The totals can restart at a compaction, so the largest is a lower bound.
        """
        for model, total in metrics.items():
            usage = Usage.fitted(
                input=total.usage.input_tokens,
                cache_read=total.usage.cache_read_tokens,
                cache_write=total.usage.cache_write_tokens,
            )
            known = self._input_totals.get(model)
            if (
                known is None
                or known.usage is None
                or (usage.input or 0) > (known.usage.input or 0)
            ):
                self._input_totals[model] = Call(
                    id=f"{self._session_id}/input/{model[:200]}",
                    requested_model=model,
                    ended=at,
                    usage=usage,
                    basis="lower_bound",
                    responses=0,
                    context_tokens=0,
                )

    def events(self, agents: Mapping[str | None, Conversation]) -> list[Event]:
        """Return the calls that rows have completed or added. `agents` is keyed as in the log."""
        if not any(run.needs_store for run in self._runs):
            return []
        rows = self._unmatched_rows + self._new_rows()
        self._unmatched_rows = []
        events: list[Event] = []
        for row in rows:
            run = next((run for run in reversed(self._runs) if run.started <= row.at), None)
            if run is None or run.has_usage_records:
                continue
            agent = agents.get(row.agent_id)
            if agent is None and run.is_rewound:
                subagent = self._extra_agent(f"{row.agent_id}"[:200], "rewound subagent")
                events += [subagent, *self._count(row, subagent.id)]
            elif agent is None or not run.needs_store:
                self._unmatched_rows.append(row)  # The log has not got this far yet.
            else:
                events += self._count(row, agent.id)
        return events + self._given_totals.update(self._totals(has_subagents=len(agents) > 1))

    def _count(self, row: Row, agent_id: str) -> list[Call]:
        own_id = f"{self._session_id}/row/{row.id}"
        logged = self._take_match(row, agent_id)
        call = row.response.call(logged.id if logged else own_id, row.at)
        call.agent = agent_id
        call.basis = "reported"
        was_counted = row.id in self._counted_row_ids
        if logged is not None:
            logged.basis = "reported"
            if was_counted:
                call.aliases = (own_id,)
                call.context_tokens = logged.context_tokens
            return [call]
        # Its message may be yet to come, or may never be written.
        self._unmatched_rows.append(row)
        self._counted_row_ids.add(row.id)
        return [] if was_counted else [call]

    def _take_match(self, row: Row, agent_id: str) -> Call | None:
        for index, call in enumerate(self._unmatched_calls):
            output = call.usage.output if call.usage else None
            is_near = math.isclose(call.ended or 0, row.at, rel_tol=0, abs_tol=_SAME_RESPONSE_S)
            if call.agent == agent_id and is_near and output in (None, row.response.output_tokens):
                return self._unmatched_calls.pop(index)
        return None

    def _totals(self, *, has_subagents: bool) -> list[Event]:
        """Return the input of the whole session, if nothing tells that of any single call."""
        has_records = any(run.has_usage_records for run in self._runs)
        # The totals of a fork include those of its source.
        if self._last_row_id or has_records or self.is_fork or not self._input_totals:
            return []
        events: list[Event] = []
        owner = self._session_id
        if has_subagents:
            holder = self._extra_agent("input", "input of all agents")
            owner = holder.id
            events.append(holder)
        totals = self._input_totals.values()
        return events + [msgspec.structs.replace(call, agent=owner) for call in totals]

    def _extra_agent(self, name: str, label: str) -> Agent:
        """Return an agent for calls that belong to none of those in the log."""
        agent_id = f"{self._session_id}/{name}"
        return Agent(id=agent_id, parent=self._session_id, label=label, state="done")

    def _new_rows(self) -> list[Row]:
        """Return the session's rows since the last look. An unchanged store is not opened."""
        from treetop.api.sqlite import Store, StoreError

        store = Store(self._path, [_TABLE])
        try:
            files = (self._path, self._path.with_name(f"{self._path.name}-wal"))
            statuses = [file.stat() for file in files if file.exists()]
            version = [(status.st_mtime_ns, status.st_size) for status in statuses]
            if not version or version == self._version:
                return []
            has_table = bool(store.columns(_TABLE))
            rows = store.rows(_NEW_ROWS, [self._session_id, self._last_row_id]) if has_table else []
        except (StoreError, OSError) as error:
            # The calls stay lower bounds, and the next look tries again.
            logger.warning("Copilot CLI's store cannot be read: %s", error)
            return []
        finally:
            store.close()
        self._version = version
        if rows:
            self._last_row_id = rows[-1]["id"]
        return [row for columns in rows if (row := _decode_row(dict(columns))) is not None]


def _decode_row(columns: dict[str, object]) -> Row | None:
    """Return None for a broken row, whose call then stays a lower bound."""
    response = {key: columns.get(column) for column, key in _KEYS_BY_COLUMN.items()}
    response["duration"] = columns.get("duration_ms")
    response["copilotUsage"] = {"totalNanoAiu": columns.get("total_nano_aiu")}
    try:
        return msgspec.convert(columns | {"response": response}, Row, strict=False)
    except msgspec.ValidationError:
        return None
