"""Keeps track of what lies above each span of a trace, while spans arrive in any order."""

from collections import defaultdict
from typing import NamedTuple

from treetop_plugins.capture.otlp.spans import Span


class Ancestors(NamedTuple):
    """The nearest ancestors of each kind, among those of a span that have arrived."""

    agent: Span | None = None
    agent_or_tool: Span | None = None
    with_role: Span | None = None
    with_agent_name: Span | None = None
    are_complete: bool = False
    """Whether all of them have arrived, up to the root."""


class Placed(NamedTuple):
    """A span with what is known of its ancestors."""

    span: Span
    ancestors: Ancestors


class Ancestry:
    """Owns the spans of one trace. Its owner does the locking.

    A span's ancestors follow from its parent's, so a new span is passed down only as far as it
    changes something. The work for each span does not grow with the trace's length or depth.
    """

    def __init__(self) -> None:
        self.by_id: dict[str, Placed] = {}
        self._children: defaultdict[str | None, set[str]] = defaultdict(set)

    def add(self, span: Span) -> list[tuple[Placed | None, Placed]]:
        """Add or replace a span. Return the old and new place of each span that this changes."""
        if replaced := self.by_id.get(span.id):
            self._children[replaced.span.parent].discard(span.id)
        self._children[span.parent].add(span.id)
        changes = []
        pending = [span]
        # Parents can form a cycle. The loop still ends, because a second round changes nothing.
        while pending:
            current = pending.pop()
            old = self.by_id.get(current.id)
            new = Placed(current, self._ancestors_of(current))
            if new != old:
                self.by_id[current.id] = new
                changes.append((old, new))
                pending += (self.by_id[child].span for child in self._children.get(current.id, ()))
        return changes

    def _ancestors_of(self, span: Span) -> Ancestors:
        if span.parent is None:
            return Ancestors(are_complete=True)
        if span.parent == span.id or span.parent not in self.by_id:
            return Ancestors()
        parent, above = self.by_id[span.parent]
        return Ancestors(
            agent=parent if parent.role == "agent" else above.agent,
            agent_or_tool=parent if parent.role in ("agent", "tool") else above.agent_or_tool,
            with_role=parent if parent.role else above.with_role,
            with_agent_name=parent if parent.agent_name else above.with_agent_name,
            are_complete=above.are_complete,
        )
