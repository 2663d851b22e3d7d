"""An example log provider. treetop finds and follows the files, and this says what a line means."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from treetop.api import (
    Agent,
    Call,
    Context,
    Count,
    Event,
    LogProvider,
    Reader,
    Usage,
    decoder,
    epoch,
    hookimpl,
)

requires_api = 1


class Line(Struct):
    """The keys of a log line that we need. Any others are skipped."""

    event: str
    time: str
    worker: str
    boss: str | None = None
    request: str = ""
    model: str | None = None
    tokens: dict[str, Count] = {}
    cut_off: bool = False


decode = decoder(Line)


class CrewReader(Reader):
    """Turns each line into one event. It keeps no state, because events revise each other by id."""

    def read(self, path: Path, line: bytes) -> Iterator[Event]:
        record = decode(line)
        at = epoch(record.time)
        if record.event == "hired":
            yield Agent(id=record.worker, parent=record.boss, state="running", at=at)
        elif record.event == "finished":
            yield Agent(id=record.worker, parent=record.boss, state="done", at=at)
        elif record.event == "asked":
            # The call is in flight until an event with the same id gives its end.
            yield Call(
                id=record.request, agent=record.worker, requested_model=record.model, started=at
            )
        elif record.event == "answered":
            yield Call(
                id=record.request,
                ended=at,
                usage=_usage(record.tokens),
                stop="length" if record.cut_off else "end",
            )


def _usage(tokens: dict[str, Count]) -> Usage:
    """A count that the line lacks becomes None, which means unknown."""
    return Usage(
        input=tokens.get("in"),
        cache_read=tokens.get("cached"),
        output=tokens.get("out"),
        reasoning=tokens.get("think"),
    )


class CrewLogs(LogProvider):
    """Says which files are Crew's logs, and where they usually are."""

    name = "example-log"
    patterns = ("*.crew.jsonl",)

    def __init__(self, context: Context) -> None:
        self._home = context.home

    def roots(self) -> list[Path]:
        return [self._home / ".crew"]

    def reader(self) -> Reader:
        return CrewReader()


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    """Register the provider."""
    return [CrewLogs(context)]
