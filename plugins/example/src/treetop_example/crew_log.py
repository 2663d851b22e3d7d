"""A log provider. The core finds the files and tails them; this only says what a line means."""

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
    def read(self, path: Path, line: bytes) -> Iterator[Event]:
        said = decode(line)
        at, count = epoch(said.time), said.tokens.get
        if said.event in ("hired", "finished"):
            yield Agent(
                id=said.worker,
                parent=said.boss,
                state="running" if said.event == "hired" else "done",
                at=at,
            )
        elif said.event == "asked":  # in flight, until the same id is given an end
            yield Call(id=said.request, agent=said.worker, requested_model=said.model, started=at)
        elif said.event == "answered":
            usage = Usage(
                input=count("in"),
                cache_read=count("cached"),
                output=count("out"),
                reasoning=count("think"),
            )
            yield Call(
                id=said.request, ended=at, usage=usage, stop="length" if said.cut_off else "end"
            )


class CrewLogs(LogProvider):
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
    return [CrewLogs(context)]
