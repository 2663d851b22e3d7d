"""An example poller. Each poll gives all that the server knows, since repeats do no harm."""

from collections.abc import Iterator

import httpx
from msgspec import Struct

from treetop.api import Agent, Call, Context, Count, Event, Poller, Usage, decoder, hookimpl

requires_api = 1


class Settings(Struct, forbid_unknown_fields=True):
    """The `[plugins.example-http]` table of the config file."""

    url: str | None = None


class Step(Struct):
    """One model call of a job."""

    model: str
    began: float
    ended: float
    prompt_tokens: Count
    completion_tokens: Count


class Job(Struct):
    """One entry of the server's answer to `GET /jobs`."""

    name: str
    parent: str | None = None
    finished: bool = False
    steps: list[Step] = []


decode = decoder(list[Job])


class JobServer(Poller):
    """Asks the server for its jobs. It owns the client, which only the polling thread uses."""

    name = "example-http"

    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def poll(self) -> Iterator[Event]:
        response = self._client.get("/jobs")
        response.raise_for_status()
        for job in decode(response.content):
            yield Agent(id=job.name, parent=job.parent, state="done" if job.finished else "running")
            for index, step in enumerate(job.steps):
                yield Call(
                    id=f"{job.name}/{index}",  # It is the same in each poll, so it counts once.
                    agent=job.name,
                    model=step.model,
                    started=step.began,
                    ended=step.ended,
                    usage=Usage(input=step.prompt_tokens, output=step.completion_tokens),
                )

    def close(self) -> None:
        self._client.close()


@hookimpl
def treetop_providers(context: Context) -> Iterator[Poller]:
    """Register the poller, if the user has set a URL."""
    url = context.settings(Settings).url
    if url:
        yield JobServer(httpx.Client(base_url=url, timeout=5.0))
