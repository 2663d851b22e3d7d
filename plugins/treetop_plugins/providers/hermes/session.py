"""Puts together what the store and the log say of one session."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from heapq import merge
from pathlib import PurePath

from msgspec import Struct

from treetop.api import AgentTracker, Event, EventDiffer, join_label
from treetop_plugins.providers.hermes import log
from treetop_plugins.providers.hermes.records import (
    Message,
    ModelConfig,
    SessionRow,
    UsageRow,
    decode_model_config,
)
from treetop_plugins.providers.hermes.sums import LoggedCalls
from treetop_plugins.providers.hermes.turns import Turns

_ZONE_STEP_S = 900
_WIDEST_ZONE_GAP_S = 26 * 3600
# The store is written within this time of the log's line about the same thing.
_WRITE_DELAY_S = 10.0


class Stored(Struct):
    """What the store holds of a session at one moment, with only the messages that are new."""

    row: SessionRow
    usage: list[UsageRow]
    has_background_children: bool
    messages: list[Message]


class Session:
    """Owns one session's tracker and totals. Only the poller's thread calls it."""

    def __init__(
        self, row: SessionRow, skipping: Callable[[str], AbstractContextManager[None]]
    ) -> None:
        self.last_message_id = 0
        self.row = row
        self.usage: list[UsageRow] = []
        self._skipping = skipping
        self._tracker = AgentTracker(row.id, parent_of(row))
        self._tracker.agent.started = row.started_at
        if row.source == "cron":
            self._tracker.interactive = False
        self._turns = Turns(self._tracker)
        self._turns.model = row.model
        self._logged = LoggedCalls()
        self._sums = EventDiffer()
        self._zone_gap_s: float | None = None

    def inherit(self, messages: list[Message]) -> None:
        """Note the messages of the session that this one was copied from."""
        for message in messages:
            with self._skipping(f"messages {message.id}"):
                self._turns.inherit(message)

    def read(self, stored: Stored, entries: list[log.Entry]) -> list[Event]:
        """Take what is new, and return the events for what has changed."""
        self.row = stored.row
        self.usage = stored.usage
        config = _config(stored.row)
        self._turns.cap = config.max_tokens or None
        self._turns.is_branch = config.branched_from is not None
        self._correct_zone(stored, entries)
        sources: list[Iterable[Message | log.Entry]] = [entries, stored.messages]
        for item in merge(*sources, key=_time_of):
            if isinstance(item, Message):
                self._read_message(item)
                continue
            self._turns.read_entry(item)
            if isinstance(item, log.Response):
                self._logged.add(item)
        self._describe(stored.row)
        self._settle_state(stored)

        sums = list(self._logged.beyond(stored.row, stored.usage, self._tracker.agent.at))
        for call in sums:
            call.agent = stored.row.id
            if call.context_tokens != 0:  # Side calls have caps of their own.
                call.cap = self._turns.cap
        return [*self._tracker.events(), *self._sums.update(sums)]

    def _read_message(self, message: Message) -> None:
        self.last_message_id = message.id
        with self._skipping(f"messages {message.id}"):
            self._turns.read_message(message)

    def _correct_zone(self, stored: Stored, entries: list[log.Entry]) -> None:
        """Move the entries to the store's clock, as Hermes may run in another time zone."""
        if entries and self._zone_gap_s is None:
            self._zone_gap_s = _zone_gap_s(stored, entries)
        for entry in entries:
            entry.at += self._zone_gap_s or 0

    def _describe(self, row: SessionRow) -> None:
        agent = self._tracker.agent
        agent.cwd = row.cwd or None
        agent.branch = row.git_branch or None
        agent.project = PurePath(row.git_repo_root or "").name or None
        if agent.parent:
            # A subagent has no name, and its task is a prompt. Its id ends in random digits.
            agent.label = row.title or f"subagent {row.id.rpartition('_')[2]}"
        else:
            place = PurePath(row.cwd or "").name or row.source
            agent.label = join_label(place, row.title)

    def _settle_state(self, stored: Stored) -> None:
        tracker = self._tracker
        agent = tracker.agent
        if agent.state is None:
            tracker.paused(stored.row.started_at)
        if agent.state == "waiting":
            agent.waiting_for = "children" if stored.has_background_children else None
        # A session can be taken up again after it has ended.
        ended_at = stored.row.ended_at
        has_ended = ended_at is not None and ended_at + _WRITE_DELAY_S >= (agent.at or 0)
        tracker.outcome = "done" if has_ended and agent.state != "failed" else None
        tracker.outcome_at = ended_at


def parent_of(row: SessionRow) -> str | None:
    """Return the session that started this subagent. A branch or a continuation has none."""
    if parent := _config(row).delegate_from:
        return parent
    return row.parent_session_id if row.source == "subagent" else None


def _config(row: SessionRow) -> ModelConfig:
    try:
        return decode_model_config(row.model_config.encode())
    except ValueError:
        return ModelConfig()


def _time_of(item: Message | log.Entry) -> float:
    return item.timestamp if isinstance(item, Message) else item.at


def _zone_gap_s(stored: Stored, entries: list[log.Entry]) -> float | None:
    """Return how far the log's clock is behind, from moments that the log and the store share."""
    responses = [entry.at for entry in entries if isinstance(entry, log.Response)]
    pairs = [(stored.row.started_at, entries[0].at)]
    for row in stored.usage:
        if responses and not row.task:
            pairs += [(row.first_seen, responses[0]), (row.last_seen, responses[-1])]
    gaps = []
    for stored_at, logged_at in pairs:
        gap_s = (stored_at or 0) - logged_at
        if not abs(gap_s) < _WIDEST_ZONE_GAP_S:  # This also leaves out NaN.
            continue
        whole_gap_s = round(gap_s / _ZONE_STEP_S) * _ZONE_STEP_S
        if abs(gap_s - whole_gap_s) < _WRITE_DELAY_S:
            gaps.append(whole_gap_s)
    return min(gaps, key=abs, default=None)
