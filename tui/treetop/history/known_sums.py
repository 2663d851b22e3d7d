"""Keeps a total out of a tree when the history holds the calls that it adds up.

A provider with shared files, such as TAKT's, falls back on its own totals for the sessions that it
cannot find. If those were deleted, they still count under their own program, with no id in common.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from os import fsdecode
from os.path import basename

from msgspec import structs

from treetop.api import Call
from treetop.history.events import final_calls
from treetop.history.records import Source, StoredBatch
from treetop.history.source_files import is_deleted

# A total can be dated this much before the end of its last call.
_SLACK_S = 2.0
# A total is written at most this long after the last line of its session.
_LINGERS_S = 600.0


def without_known_sums(
    batches: list[StoredBatch],
    shared_patterns: Sequence[str],
    others: Iterable[Source],
    batches_of: Callable[[Source], list[StoredBatch]],
) -> list[StoredBatch]:
    """Return the batches without the totals whose calls are in the others' deleted files."""
    sums = [call for call in final_calls(batches) if not call.is_single and call.ended]
    if not sums:
        return batches
    known: set[str] = set()
    for source in others:
        nearby = [total for total in sums if _was_active_before(source, total)]
        if nearby and _has_lost_shared_file(source, shared_patterns):
            for calls in _groups_of(final_calls(batches_of(source))):
                known.update(total.id for total in nearby if _is_sum_of_some(total, calls))
    return [_without_calls(batch, known) for batch in batches]


def _was_active_before(source: Source, total: Call) -> bool:
    first_at = source.record.first_at or 0
    last_at = source.record.last_at or 0
    return first_at <= (total.ended or 0) <= last_at + _LINGERS_S


def _has_lost_shared_file(source: Source, patterns: Sequence[str]) -> bool:
    for file in source.record.reading.files:
        name = basename(fsdecode(file.path))
        if any(fnmatchcase(name, pattern) for pattern in patterns) and is_deleted(file.path):
            return True
    return False


def _groups_of(calls: Iterable[Call]) -> list[list[Call]]:
    """A total may be that of one agent, or that of a session with its subagents."""
    responses = [call for call in calls if call.is_single and call.ended]
    responses.sort(key=lambda call: call.ended or 0)
    by_agent: defaultdict[str | None, list[Call]] = defaultdict(list)
    for call in responses:
        by_agent[call.agent].append(call)
    return [responses, *by_agent.values()]


def _is_sum_of_some(total: Call, calls: Sequence[Call]) -> bool:
    """Whether some consecutive calls before a total have exactly its input and its output."""
    if total.usage is None or not total.usage.input:
        return False
    input_so_far = 0
    output_so_far = 0
    earlier_sums = {(0, 0)}
    for call in calls:
        if call.usage is not None and (call.ended or 0) <= (total.ended or 0) + _SLACK_S:
            input_so_far += call.usage.input or 0
            output_so_far += call.usage.output or 0
            rest = (input_so_far - total.usage.input, output_so_far - (total.usage.output or 0))
            if rest in earlier_sums:
                return True
            earlier_sums.add((input_so_far, output_so_far))
    return False


def _without_calls(batch: StoredBatch, ids: set[str]) -> StoredBatch:
    events = [each for each in batch.events if not (isinstance(each, Call) and each.id in ids)]
    return structs.replace(batch, events=events)
