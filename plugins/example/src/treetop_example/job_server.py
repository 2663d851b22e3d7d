"""A poller. It gives all that the server knows each time, since repeats do no harm."""

from collections.abc import Iterator

import httpx
from msgspec import Struct

from treetop.api import Agent, Call, Context, Count, Event, Poller, Usage, decoder, hookimpl

requires_api = 1


class Settings(Struct, forbid_unknown_fields=True):
    url: str | None = None


class Step(Struct):
    model: str
    began: float
    ended: float
    prompt_tokens: Count
    completion_tokens: Count


class Job(Struct):
    name: str
    parent: str | None = None
    finished: bool = False
    steps: list[Step] = []


decode = decoder(list[Job])


class JobServer(Poller):
    name = "example-http"

    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def poll(self) -> Iterator[Event]:
        for job in decode(self._client.get("/jobs").raise_for_status().content):
            yield Agent(id=job.name, parent=job.parent, state="done" if job.finished else "running")
            for index, step in enumerate(job.steps):
                usage = Usage(input=step.prompt_tokens, output=step.completion_tokens)
                name = f"{job.name}/{index}"
                yield Call(
                    id=name,
                    agent=job.name,
                    model=step.model,
                    started=step.began,
                    ended=step.ended,
                    usage=usage,
                )

    def close(self) -> None:
        self._client.close()


@hookimpl
def treetop_providers(context: Context) -> Iterator[Poller]:
    if url := context.settings(Settings).url:
        yield JobServer(httpx.Client(base_url=url, timeout=5.0))
