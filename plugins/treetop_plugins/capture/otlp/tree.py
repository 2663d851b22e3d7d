"""Builds one trace's agent tree, and revises it as ancestors arrive."""

from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from treetop.api import Agent, Call, Event, EventDiffer, State, Tool, digest
from treetop_plugins.capture.otlp.ancestry import Ancestry, Placed
from treetop_plugins.capture.otlp.spans import Span
from treetop_plugins.capture.response_ids import ResponseIds

_HOUR_S = 3600


class Tree:
    """Owns the events of one trace. Its owner does the locking.

    A span is sent when it ends, so a call arrives before the agent that made it. Until then the
    call hangs under a provisional agent, which is withdrawn when it has no work left. Each batch
    revises only the events that it affects, since one trace can hold a run of many hours.
    """

    def __init__(self, trace_id: str, response_ids: ResponseIds) -> None:
        self._trace_id = trace_id
        self._response_ids = response_ids
        self._ancestry = Ancestry()
        self._earliest: Span | None = None
        self._root: Span | None = None
        # These two count, by span id, how many other spans give a span that property.
        self._duplicates: Counter[str] = Counter()
        self._agent_callers: Counter[str] = Counter()
        self._work_by_owner: Counter[str | None] = Counter()
        # The agents that have no agent above them, provisional ones included, by id.
        self._top_agents: dict[str, Agent] = {}
        self._has_trace_row = False
        # These two go by a span's key, or by the id of a row that has no span.
        self._published: dict[str, Event] = {}
        self._revised: dict[str, Event | None] = {}

    @property
    def span_count(self) -> int:
        """How many spans it holds."""
        return len(self._ancestry.by_id)

    def add(self, spans: Sequence[Span]) -> list[Event]:
        """Take in spans of this trace, and return the events that they add, revise or withdraw."""
        affected_ids: set[str] = set()
        for span in spans:
            self._earliest = _earlier(span, self._earliest)
            if span.parent is None:
                self._root = _earlier(span, self._root)
            for old, new in self._ancestry.add(span):
                if old is not None:
                    affected_ids |= self._count_relations(old, -1)
                affected_ids |= self._count_relations(new, 1)
        affected = [self._ancestry.by_id[span_id] for span_id in affected_ids]
        for placed in sorted(affected, key=lambda placed: _start_order(placed.span)):
            self._revise_span(placed)
        self._revise_top_level()
        return self._publish()

    def _count_relations(self, placed: Placed, step: int) -> set[str]:
        """Add or take back what a span says of others, and return the ids of all concerned."""
        span, ancestors = placed
        concerned = {span.id}
        if duplicate := _duplicate_of_pair(span, ancestors.with_role):
            self._duplicates[duplicate.id] += step
            concerned.add(duplicate.id)
        if span.role == "agent" and ancestors.agent_or_tool is not None:
            self._agent_callers[ancestors.agent_or_tool.id] += step
            concerned.add(ancestors.agent_or_tool.id)
        return concerned

    def _revise_span(self, placed: Placed) -> None:
        span = placed.span
        self._top_agents.pop(span.key, None)
        before = self._published.get(span.key)
        event: Event | None = None
        if span.role == "agent":
            event = _agent(placed)
            if event.parent is None:
                self._top_agents[span.key] = event
        elif span.event is not None and not self._duplicates[span.id]:
            event = self._work(placed, span.event)
            self._work_by_owner[event.agent] += 1
        self._revised[span.key] = event
        if isinstance(before, Call | Tool) and before.agent is not None:
            self._release(before.agent)

    def _work(self, placed: Placed, template: Call | Tool) -> Call | Tool:
        span = placed.span
        event = structs.replace(template, agent=self._owner_id(placed))
        if isinstance(event, Call):
            event.aliases = self._response_ids.aliases(span.response_id, span.key)
        elif self._agent_callers[span.id]:
            # A tool that runs an agent only waits for it.
            event.waits = True
        return event

    def _owner_id(self, placed: Placed) -> str:
        """Return the id of the agent that a call or tool belongs to, and add it if it is new."""
        span, ancestors = placed
        if ancestors.agent is not None:
            return ancestors.agent.key
        if span.parent is None:
            row = _service_row(span)
        elif ancestors.are_complete:
            return self._trace_id
        else:
            row = self._stand_in(placed)
        self._top_agents[row.id] = row
        self._revised[row.id] = row
        return row.id

    def _stand_in(self, placed: Placed) -> Agent:
        """Stand in for an agent whose own span is still to come, by the nearest name for it."""
        span, ancestors = placed
        named = span
        if not span.agent_name and ancestors.with_agent_name is not None:
            named = ancestors.with_agent_name
        run_digest = digest(f"{named.agent_name} {named.agent_run}")
        row = Agent(
            id=f"{self._trace_id}/{run_digest}",
            origin="trace",
            provider="otlp",
            provisional=True,
            state="running",
            label=named.agent_name or "running agents",
            at=span.ended or 0,
        )
        if known := self._top_agents.get(row.id):
            row.at = max(known.at or 0, span.ended or 0)
        return row

    def _release(self, owner_id: str) -> None:
        """Take a call or tool from its owner, and drop a provisional owner that has none left."""
        self._work_by_owner[owner_id] -= 1
        owner = self._top_agents.get(owner_id)
        if owner is not None and owner.provisional and not self._work_by_owner[owner_id]:
            del self._top_agents[owner_id]
            self._revised[owner_id] = None

    def _revise_top_level(self) -> None:
        """Add or drop the trace's own row, and put the top agents under it if it is there."""
        needs_row = self._needs_trace_row()
        if needs_row != self._has_trace_row:
            self._revised.update(self._top_agents)
            self._has_trace_row = needs_row
        if not needs_row:
            self._revised[self._trace_id] = None
            return
        for agent_id in self._revised:
            if agent := self._top_agents.get(agent_id):
                self._revised[agent_id] = structs.replace(agent, parent=self._trace_id)
        self._revised = {self._trace_id: self._trace_row()} | self._revised

    def _needs_trace_row(self) -> bool:
        """Say whether it takes a row for the trace itself to make the agents one tree."""
        if self._work_by_owner[self._trace_id]:
            return True
        if len(self._top_agents) == 1:
            # Until the root span arrives, the one agent may yet get siblings.
            return self._root is None
        return len(self._top_agents) > 1

    def _trace_row(self) -> Agent:
        root = self._root
        row = Agent(id=self._trace_id, origin="trace", provider="otlp", provisional=root is None)
        if root is not None:
            row.label = root.name
            row.state = _final_state(root)
            row.error = root.error
            row.at = root.ended
        elif self._earliest is not None:
            row.label = self._earliest.service
        return row

    def _publish(self) -> list[Event]:
        """Return the withdrawals and updates that the revised events amount to."""
        differ = EventDiffer()
        differ.update(self._published.pop(key) for key in self._revised if key in self._published)
        current = {key: event for key, event in self._revised.items() if event is not None}
        self._published.update(current)
        self._revised = {}
        agents_first = sorted(current.values(), key=lambda event: not isinstance(event, Agent))
        return differ.update(agents_first)


def _agent(placed: Placed) -> Agent:
    span, ancestors = placed
    parent_id = None
    # In a cycle of parents, a span is among its own ancestors.
    if ancestors.agent is not None and ancestors.agent.id != span.id:
        parent_id = ancestors.agent.key
    return Agent(
        id=span.key,
        origin="trace",
        parent=parent_id,
        label=span.agent_name or span.name,
        provider="otlp",
        state=_final_state(span),
        error=span.error,
        started=span.started,
        at=span.ended,
    )


def _service_row(span: Span) -> Agent:
    """An instrumented client alone makes a trace of each call. They share a row each hour."""
    hour = int((span.started or 0) // _HOUR_S)
    row_id = f"{span.service}@{hour}"
    return Agent(id=row_id, origin="trace", label=span.service, provider="otlp", provisional=True)


def _duplicate_of_pair(inner: Span, outer: Span | None) -> Span | None:
    """If a wrapper or a second instrumentor repeats the same work, return the span to leave out."""
    if outer is None or outer.id == inner.id:
        return None
    if isinstance(inner.event, Call) and isinstance(outer.event, Call):
        # The inner call is kept, unless it succeeded and only the outer one has the counts.
        if outer.has_usage and not inner.has_usage and not inner.failed:
            return inner
        return outer
    if isinstance(inner.event, Tool) and isinstance(outer.event, Tool):
        return inner if inner.event.name == outer.event.name else None
    return None


def _start_order(span: Span) -> tuple[float, str]:
    return span.started or 0, span.id


def _earlier(span: Span, other: Span | None) -> Span:
    return span if other is None else min(span, other, key=_start_order)


def _final_state(span: Span) -> State:
    return "failed" if span.failed else "done"
