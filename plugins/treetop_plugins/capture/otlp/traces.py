"""Sorts spans into their traces, and forgets the oldest traces."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable

from treetop.api import Event
from treetop_plugins.capture.otlp.spans import Span
from treetop_plugins.capture.otlp.tree import Tree
from treetop_plugins.capture.response_ids import ResponseIds

# Past this many spans, the traces that have been quiet longest are forgotten.
_MAX_KEPT_SPANS = 100_000


class Traces:
    """Owns the trees of the recent traces. Its owner does the locking."""

    def __init__(self) -> None:
        # The trace that has been quiet longest comes first.
        self._trees: OrderedDict[str, Tree] = OrderedDict()
        self._span_count = 0
        self._response_ids = ResponseIds()

    def add(self, spans: Iterable[Span]) -> list[Event]:
        """Take in spans, and return the events that they add, revise or withdraw."""
        by_trace: defaultdict[str, list[Span]] = defaultdict(list)
        for span in spans:
            by_trace[span.trace].append(span)
        events = []
        for trace_id, new_spans in by_trace.items():
            tree = self._touch(trace_id)
            count_before = tree.span_count
            events += tree.add(new_spans)
            self._span_count += tree.span_count - count_before
        self._forget_oldest()
        return events

    def _touch(self, trace_id: str) -> Tree:
        """Return a trace's tree, new if need be, after moving it to the end of the order."""
        if trace_id not in self._trees:
            self._trees[trace_id] = Tree(trace_id, self._response_ids)
        self._trees.move_to_end(trace_id)
        return self._trees[trace_id]

    def _forget_oldest(self) -> None:
        while self._span_count > _MAX_KEPT_SPANS:
            _, oldest = self._trees.popitem(last=False)
            self._span_count -= oldest.span_count
