"""Gives the usage that a log lacks, from `session-store.db`, which has a row for each response.

Older releases log only the output tokens of a response. A row shares no id with the log, so it is
matched to a message by its agent, its output and its time. Newer releases log usage records as
well, and the store is opened for them only if a rewind has deleted some.
"""

import math
from collections.abc import Mapping
from pathlib import Path

import msgspec

from treetop.api import Agent, Call, Event, EventDiffer, Usage
from treetop_plugins.providers.copilot_cli.conversation import Conversation
from treetop_plugins.providers.copilot_cli.records import ModelMetrics
from treetop_plugins.providers.copilot_cli.store import Row, SessionRows

# A row is written just before its message, but on a busy machine they can be seconds apart.
_SAME_RESPONSE_S = 30.0
# A row can be dated a moment after its usage record, but by less than this.
_ROW_DELAY_S = 0.25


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
        self.rows = SessionRows(log, session_id)
        self._session_id = session_id
        self._runs = [_Run(started)]
        self._unmatched_calls: list[Call] = []
        self._unmatched_rows: list[Row] = []
        self._counted_row_ids: set[int] = set()
        self._input_totals: dict[str, Call] = {}
        self._given_totals = EventDiffer()

    @property
    def run_has_usage_records(self) -> bool:
        """Whether the release that writes the log at this point logs its usage."""
        return self._runs[-1].has_usage_records

    def note_new_run(self, at: float) -> None:
        """The session goes on from this time, possibly under another release."""
        self._runs.append(_Run(at))

    def note_rewind(self, last_kept_at: float, at: float) -> None:
        """The lines between these two times were deleted, so only rows tell of their calls."""
        self._runs.append(_Run(last_kept_at + _ROW_DELAY_S, needs_store=True, is_rewound=True))
        self.note_new_run(at)
        self.rows.expect_more()

    def note_usage_record(self, call: Call) -> None:
        """The log has a call's usage, so from here on the rows would count a second time."""
        if self._runs[-1].needs_store:
            self.note_new_run(call.started or call.ended or 0)
        self._runs[-1].has_usage_records = True

    def note_message(self, call: Call) -> None:
        """The log has a response without its usage."""
        self._runs[-1].needs_store = True
        self._unmatched_calls.append(call)
        self.rows.expect_more()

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
            known_input = known.usage.input if known and known.usage else None
            if known is None or (usage.input or 0) > (known_input or 0):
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
        rows = self._unmatched_rows + self.rows.read_new()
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
        if self.rows.has_any or has_records or self.is_fork or not self._input_totals:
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
