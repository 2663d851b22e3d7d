"""Builds agent trees from spans that come in any order, and revises them as ancestors arrive."""

from collections.abc import Iterable, Iterator

from msgspec import structs

from treetop.api import Agent, Call, Event, EventDiffer, State, Tool, digest
from treetop_plugins.capture.otlp.spans import Role, Span
from treetop_plugins.capture.response_ids import ResponseIds

# Past this many spans, the traces that have been quiet longest are forgotten.
_MAX_SPANS = 100_000
_MAX_DEPTH = 1000
_HOUR_S = 3600


class Traces:
    """Owns the spans of the recent traces. Its owner does the locking."""

    def __init__(self) -> None:
        # The trace that has been quiet longest comes first.
        self._traces: dict[str, _Trace] = {}
        self._response_ids = ResponseIds()

    def add(self, spans: Iterable[Span]) -> list[Event]:
        """Take in spans, and return the events that they add, revise or withdraw."""
        changed: dict[str, _Trace] = {}
        for span in spans:
            trace = self._touch(span.trace)
            trace.spans[span.id] = span
            changed[span.trace] = trace
        events = []
        for trace_id, trace in changed.items():
            tree = _TreeBuilder(trace_id, trace.spans, self._response_ids)
            events += trace.differ.update(tree.build())
        self._forget_oldest()
        return events

    def _touch(self, trace_id: str) -> "_Trace":
        """Return a trace, new if need be, after moving it to the end of the order."""
        trace = self._traces.pop(trace_id, None) or _Trace()
        self._traces[trace_id] = trace
        return trace

    def _forget_oldest(self) -> None:
        span_count = sum(len(trace.spans) for trace in self._traces.values())
        while span_count > _MAX_SPANS:
            oldest = self._traces.pop(next(iter(self._traces)))
            span_count -= len(oldest.spans)


class _Trace:
    """Holds one trace's spans by id, and remembers the events that were last published for it."""

    def __init__(self) -> None:
        self.spans: dict[str, Span] = {}
        self.differ = EventDiffer()


class _TreeBuilder:
    """Makes all the events for the spans that one trace has so far. It is used once.

    A span is sent when it ends, so a call arrives before the agent that made it. Until then the
    call hangs under a provisional agent, which a later build leaves out.
    """

    def __init__(self, trace_id: str, spans: dict[str, Span], response_ids: ResponseIds) -> None:
        self._trace_id = trace_id
        self._spans_by_id = spans
        self._spans = sorted(spans.values(), key=lambda span: (span.started or 0, span.id))
        self._response_ids = response_ids
        self._agents: dict[str, Agent] = {}

    def build(self) -> list[Event]:
        for span in self._spans:
            if span.role == "agent":
                self._agents[span.key] = self._agent(span)
        work = self._calls_and_tools()
        agents = list(self._agents.values())
        root = next((span for span in self._spans if span.parent is None), None)
        if not self._needs_trace_row(root, work):
            return [*agents, *work]
        for agent in agents:
            if agent.parent is None:
                agent.parent = self._trace_id
        return [self._trace_row(root), *agents, *work]

    def _ancestors(self, span: Span) -> Iterator[Span]:
        """Yield the ancestors that have arrived, nearest first."""
        # The walk is bounded, since parents can form a cycle.
        for _ in range(min(_MAX_DEPTH, len(self._spans))):
            if span.parent is None or span.parent not in self._spans_by_id:
                return
            span = self._spans_by_id[span.parent]
            yield span

    def _nearest(self, span: Span, *roles: Role) -> Span | None:
        """Return the nearest ancestor that has one of these roles."""
        for ancestor in self._ancestors(span):
            if ancestor.role in roles and ancestor is not span:
                return ancestor
        return None

    def _agent(self, span: Span) -> Agent:
        parent = self._nearest(span, "agent")
        return Agent(
            id=span.key,
            origin="trace",
            parent=parent.key if parent else None,
            label=span.agent_name or span.name,
            provider="otlp",
            state=_final_state(span),
            error=span.error,
            started=span.started,
            at=span.ended,
        )

    def _calls_and_tools(self) -> list[Call | Tool]:
        duplicates = self._duplicates()
        # A tool that runs an agent only waits for it.
        callers_of_agents = {
            self._nearest(span, "agent", "tool") for span in self._spans if span.role == "agent"
        }
        work: list[Call | Tool] = []
        for span in self._spans:
            if span.event is None or span in duplicates:
                continue
            event = structs.replace(span.event, agent=self._owner_id(span))
            if isinstance(event, Call):
                event.aliases = self._response_ids.aliases(span.response_id, span.key)
            elif span in callers_of_agents:
                event.waits = True
            work.append(event)
        return work

    def _duplicates(self) -> set[Span]:
        """Return the spans in which a wrapper or a second instrumentor repeats the same work."""
        duplicates = set()
        for span in self._spans:
            if span.event is None:
                continue
            outer = self._nearest(span, "agent", "call", "tool")
            if outer is not None and (duplicate := _duplicate_of_pair(span, outer)):
                duplicates.add(duplicate)
        return duplicates

    def _owner_id(self, span: Span) -> str:
        """Return the id of the agent that a call or tool belongs to, and add it if it is new."""
        if owner := self._nearest(span, "agent"):
            return owner.key
        if span.parent is None:
            return self._add_service_row(span)
        lineage = [span, *self._ancestors(span)]
        if lineage[-1].parent is None:
            # All of its ancestors have arrived, and none is an agent.
            return self._trace_id
        return self._add_stand_in(span, lineage)

    def _add_service_row(self, span: Span) -> str:
        """An instrumented client alone makes a trace of each call. They share a row each hour."""
        hour = int((span.started or 0) // _HOUR_S)
        row_id = f"{span.service}@{hour}"
        self._agents[row_id] = Agent(
            id=row_id, origin="trace", label=span.service, provider="otlp", provisional=True
        )
        return row_id

    def _add_stand_in(self, span: Span, lineage: list[Span]) -> str:
        """Stand in for an agent whose own span is still to come, by the nearest name for it."""
        named = next((each for each in lineage if each.agent_name), span)
        run_digest = digest(f"{named.agent_name} {named.agent_run}")
        agent_id = f"{self._trace_id}/{run_digest}"
        if agent_id not in self._agents:
            self._agents[agent_id] = Agent(
                id=agent_id, origin="trace", provider="otlp", provisional=True, state="running"
            )
        stand_in = self._agents[agent_id]
        stand_in.label = named.agent_name or "running agents"
        stand_in.at = max(stand_in.at or 0, span.ended or 0)
        return agent_id

    def _needs_trace_row(self, root: Span | None, work: list[Call | Tool]) -> bool:
        """Say whether it takes a row for the trace itself to make the agents one tree."""
        if any(event.agent == self._trace_id for event in work):
            return True
        top_agents = [agent for agent in self._agents.values() if agent.parent is None]
        if len(top_agents) == 1:
            # Until the root span arrives, the one agent may yet get siblings.
            return root is None
        return len(top_agents) > 1

    def _trace_row(self, root: Span | None) -> Agent:
        row = Agent(id=self._trace_id, origin="trace", provider="otlp", provisional=root is None)
        if root is None:
            row.label = self._spans[0].service
        else:
            row.label = root.name
            row.state = _final_state(root)
            row.error = root.error
            row.at = root.ended
        return row


def _duplicate_of_pair(inner: Span, outer: Span) -> Span | None:
    """If two nested spans tell of the same work, return the one that is not to be counted."""
    if isinstance(inner.event, Call) and isinstance(outer.event, Call):
        # The inner call is kept, unless it succeeded and only the outer one has the counts.
        if outer.has_usage and not inner.has_usage and not inner.failed:
            return inner
        return outer
    if isinstance(inner.event, Tool) and isinstance(outer.event, Tool):
        return inner if inner.event.name == outer.event.name else None
    return None


def _final_state(span: Span) -> State:
    return "failed" if span.failed else "done"
