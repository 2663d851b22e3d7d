"""The arguments and results of the tool `subagent`, which two extensions of pi provide."""

from msgspec import Raw, Struct

from treetop.api import decoder
from treetop_plugins.providers.pi_format.records import Message


class Task(Struct):
    """One subagent that a call asks for."""

    agent: str | None = None


class Arguments(Task):
    """A call starts one subagent, several `tasks` at once, or a `chain` of them in turn."""

    tasks: list[Task] | None = None
    chain: list[Task] | None = None
    action: str | None = None
    """With an action, `pi-subagents` only manages its agents."""


class Result(Struct, rename="camel"):
    """How one subagent ended. Its `usage` is a sum of calls that are logged elsewhere."""

    agent: str | None = None
    status: str | None = None
    exit_code: int | None = None
    messages: list[Message] | None = None
    """The whole conversation, which pi's example extension keeps nowhere else."""
    session_file: str | None = None
    """The subagent's own file, which `pi-subagents` writes."""
    returned_at: float = 0.0
    """When the parent got this result. It is not logged here, and is set by the reader."""

    @property
    def failure(self) -> str | None:
        """Why the subagent failed, if it did."""
        if self.status == "aborted":
            return "cancelled"
        if self.status == "failed" or (self.exit_code or 0) > 0:
            return "error"
        return None


class Details(Struct):
    """The `details` of the tool's result."""

    results: list[Result] | None = None


_decode_arguments = decoder(Arguments)
_decode_details = decoder(Details)


def first_tasks(arguments: Raw) -> list[Task]:
    """Return the subagents that a call starts at once. A model's arguments can have any shape."""
    try:
        call = _decode_arguments(arguments)
    except ValueError:
        return []
    if call.action:
        return []
    if call.chain:
        return call.chain[:1]
    return call.tasks or ([call] if call.agent else [])


def results_in(details: Raw) -> list[Result] | None:
    """Return the results of a call, or None if its details have a shape that is not known."""
    try:
        return _decode_details(details).results or []
    except ValueError:
        return [] if bytes(details) in (b"", b"null") else None
