"""Builds agent trees from spans that come in any order, and revises them as ancestors arrive."""

from collections.abc import Iterable, Iterator

from msgspec import structs

from treetop.api import Agent, Call, Event, EventDiffer, Tool, digest
from treetop_plugins.capture.otlp.spans import Span
from treetop_plugins.capture.response_ids import ResponseIds

# Past this many spans, the traces that have been quiet longest are forgotten.
_MAX_SPANS = 100_000
_MAX_DEPTH = 1000
_HOUR_S = 3600


class Traces:
    def __init__(self) -> None:
        self._traces: dict[str, Trace] = {}
        self._ids = ResponseIds()

    def add(self, spans: Iterable[Span]) -> list[Event]:
        """The events that these spans add, revise or take back."""
        touched: dict[str, Trace] = {}
        for span in spans:
            known = self._traces.pop(span.trace, None)
            trace = self._traces[span.trace] = touched[span.trace] = known or Trace(
                span.trace, self._ids
            )
            trace.spans[span.id] = span
        events = [event for trace in touched.values() for event in trace.changes()]
        held = sum(len(trace.spans) for trace in self._traces.values())
        while held > _MAX_SPANS:
            held -= len(self._traces.pop(next(iter(self._traces))).spans)
        return events


class Trace:
    def __init__(self, trace_id: str, ids: ResponseIds) -> None:
        self.spans: dict[str, Span] = {}
        self._id, self._ids, self._standing = trace_id, ids, EventDiffer()

    def changes(self) -> list[Event]:
        spans = sorted(self.spans.values(), key=lambda span: (span.started or 0, span.id))
        agents = {span.key: self._agent(span) for span in spans if span.role == "agent"}
        repeats, delegating = self._repeats(spans), self._delegating(spans)
        work: list[Event] = []
        for span in spans:
            if span.event is not None and span not in repeats:
                event = structs.replace(span.event, agent=self._owner(span, agents))
                if isinstance(event, Tool):
                    event.waits = span in delegating or None
                else:
                    event.aliases = self._ids.aliases(span.response_id, span.key)
                work.append(event)
        return self._standing.update([*self._rooted(agents, spans, work), *work])

    def _ancestors(self, span: Span) -> Iterator[Span]:
        for _ in range(min(_MAX_DEPTH, len(self.spans))):  # parents can form a cycle
            if (parent := self.spans.get(span.parent or "")) is None:
                return
            yield (span := parent)

    def _nearest(self, span: Span, *roles: str) -> Span | None:
        return next(
            (each for each in self._ancestors(span) if each.role in roles and each is not span),
            None,
        )

    def _repeats(self, spans: list[Span]) -> set[Span]:
        """Wrappers, and second instrumentors, tell of the same work again. The innermost with counts holds."""
        repeats = set()
        for span in (span for span in spans if span.event is not None):
            outer = self._nearest(span, "agent", "call", "tool")
            if outer is None or outer.role != span.role:
                continue
            if isinstance(span.event, Call):
                repeats.add(
                    span if outer.has_usage and not span.has_usage and not span.failed else outer
                )
            elif (
                isinstance(span.event, Tool)
                and isinstance(outer.event, Tool)
                and span.event.name == outer.event.name
            ):
                repeats.add(span)
        return repeats

    def _delegating(self, spans: list[Span]) -> set[Span | None]:
        return {self._nearest(span, "agent", "tool") for span in spans if span.role == "agent"}

    def _agent(self, span: Span) -> Agent:
        parent = self._nearest(span, "agent")
        return Agent(
            id=span.key,
            origin="trace",
            parent=parent.key if parent else None,
            label=span.agent_name or span.name,
            provider="otlp",
            state="failed" if span.failed else "done",
            started=span.started,
            at=span.ended,
        )

    def _owner(self, span: Span, agents: dict[str, Agent]) -> str:
        """Adds a stand-in to `agents` while the agent's own span, which is sent when it ends, is missing."""
        if (owner := self._nearest(span, "agent")) is not None:
            return owner.key
        chain = [span, *self._ancestors(span)]
        if chain[-1].parent is None:
            # An instrumented client alone makes a trace of each call, and a row for each would be a flood.
            return self._id if span.parent else self._service_row(span, agents)
        named = next((each for each in chain if each.agent_name), span)
        name = f"{self._id}/{digest(f'{named.agent_name} {named.agent_run}')}"
        stand_in = Agent(
            id=name, origin="trace", provider="otlp", provisional=True, state="running"
        )
        stand_in = agents.setdefault(name, stand_in)
        stand_in.label, stand_in.at = (
            named.agent_name or "running agents",
            max(stand_in.at or 0, span.ended or 0),
        )
        return name

    def _service_row(self, span: Span, agents: dict[str, Agent]) -> str:
        name = f"{span.service}@{int((span.started or 0) // _HOUR_S)}"
        agents[name] = Agent(
            id=name, origin="trace", label=span.service, provider="otlp", provisional=True
        )
        return name

    def _rooted(
        self, agents: dict[str, Agent], spans: list[Span], work: list[Event]
    ) -> list[Agent]:
        """The agents as one tree: under a row for the trace, unless one of them is known to be its root."""
        tops = [agent for agent in agents.values() if agent.parent is None]
        root = next((span for span in spans if span.parent is None), None)
        has_own_work = any(
            not isinstance(event, Agent) and event.agent == self._id for event in work
        )
        if not has_own_work and (not tops or (len(tops) == 1 and root is not None)):
            return list(agents.values())
        for agent in tops:
            agent.parent = self._id
        row = Agent(
            id=self._id,
            origin="trace",
            label=spans[0].service,
            provider="otlp",
            provisional=root is None,
        )
        if root is not None:
            row.label, row.state, row.at = (
                root.name,
                "failed" if root.failed else "done",
                root.ended,
            )
        return [row, *agents.values()]
