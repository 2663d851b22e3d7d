"""The one vocabulary that joins every source: agent, call and tool events."""

from typing import Annotated, Literal, TypeAlias

from msgspec import UNSET, Meta, Struct, UnsetType

SCOPE_SEPARATOR = "::"
# In the year 5138: it turns away milliseconds.
LATEST_TIME = 1e11

Count: TypeAlias = Annotated[int, Meta(ge=0, le=10**12)]
Limit: TypeAlias = Annotated[int, Meta(ge=1, le=10**12)]
Id: TypeAlias = Annotated[str, Meta(min_length=1, max_length=4096)]
Time: TypeAlias = Annotated[
    float, Meta(ge=0, le=LATEST_TIME, description="Epoch seconds, or RFC 3339 in a log.")
]
Dollars: TypeAlias = Annotated[float, Meta(ge=0, le=1e9)]

State: TypeAlias = Literal["running", "waiting", "done", "failed"]
Stop: TypeAlias = Literal["end", "tool", "length", "error", "cancelled", "lost"]
Basis: TypeAlias = Literal["reported", "estimated", "lower_bound"]
Origin: TypeAlias = Literal["file", "trace", "wire"]


class Usage(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One response's token counts. None means unknown, which is not zero.

    `input` includes `cache_read` and `cache_write`, `cache_write` includes `cache_write_1h`, and
    `output` includes `reasoning`. Counts that break these rules raise ValueError.
    """

    input: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    cache_write_1h: Count | None = None
    output: Count | None = None
    reasoning: Count | None = None
    searches: Count | None = None

    def __post_init__(self) -> None:
        if self.input is not None and (self.cache_read or 0) + (self.cache_write or 0) > self.input:
            raise ValueError(f"input ({self.input}) must include cache_read and cache_write")
        if self.reasoning and self.output is not None and self.reasoning > self.output:
            raise ValueError(f"output ({self.output}) must include reasoning ({self.reasoning})")
        if self.cache_write_1h and self.cache_write_1h > (self.cache_write or 0):
            raise ValueError(f"cache_write must include cache_write_1h ({self.cache_write_1h})")

    @classmethod
    def fitted(
        cls,
        *,
        input: int | None = None,
        cache_read: int | None = None,
        cache_write: int | None = None,
        cache_write_1h: int | None = None,
        output: int | None = None,
        reasoning: int | None = None,
        searches: int | None = None,
    ) -> "Usage":
        """For a log that passes on any host's counts, some of which break the rules.

        A cache larger than the input lies beside it, and is added. Other parts are cut down to their wholes.
        """
        cached = (cache_read or 0) + (cache_write or 0)
        return cls(
            input=input + cached if input is not None and cached > input else input,
            cache_read=cache_read,
            cache_write=cache_write,
            cache_write_1h=cache_write_1h and min(cache_write_1h, cache_write or 0),
            output=output,
            reasoning=output
            if reasoning and output is not None and reasoning > output
            else reasoning,
            searches=searches,
        )


class _Upsert(Struct, kw_only=True, omit_defaults=True, gc=False, tag_field="type"):
    id: Id
    origin: Origin | None = None
    """The kind of source that saw it; None is `file`."""
    claim: bool | None = None
    """Outranks what other sources say about whose it is."""
    withdrawn: bool | None = None
    """Takes back all that this source has said under this id."""


class Agent(_Upsert, kw_only=True, tag="agent"):
    """An orchestrator, a subagent or a row that groups them. Later events revise the fields they carry."""

    parent: Id | None = None
    label: str | None = None
    state: State | None = None
    """`waiting` is for the user or for children; `done` and `failed` are for good."""
    at: Time | None = None
    """When the agent was last seen in this state."""
    started: Time | None = None
    """When its session began. A call that two sessions hold belongs to the older one."""
    tags: tuple[str, ...] | None = None
    provider: str | None = None
    host: str | None = None
    reward: Annotated[float, Meta(ge=-1e12, le=1e12)] | None = None
    iterations: Count | None = None
    minor: bool | None = None
    """Housekeeping: the row starts folded and is not compared with its siblings."""
    partial: bool | None = None
    """It spends tokens that no log shows, so its figures are lower bounds."""
    provisional: bool | None = None
    """A guess at who made some calls. It gives way to the agent that another source names for them."""


class Call(_Upsert, kw_only=True, tag="call"):
    """One model response. With `started` and neither `ended` nor `stop`, it is in flight."""

    agent: Id | None = None
    aliases: tuple[Id, ...] | None = None
    """Other ids that the same call goes by, here or in another source."""
    model: str | None = None
    """The model that answered."""
    requested_model: str | None = None
    effort: str | None = None
    service_tier: str | None = None
    """A tier with its own prices, such as `priority`, `flex` or `fast`."""
    started: Time | None = None
    first_token: Time | None = None
    ended: Time | None = None
    at: Time | None = None
    """In flight: when its output last grew."""
    stop: Stop | None = None
    """`error` and `cancelled` are failed attempts; `lost` is a response that the log only hints at."""
    usage: Usage | None = None
    basis: Basis | None = None
    """How `usage` is known. An event with `usage` and no `basis` is `reported`."""
    responses: Count | UnsetType | None = UNSET
    """How many responses `usage` sums, or None if unknown. A sum is never held against a cap.

    0 marks a call that only gives the times of a response which some sum counts.
    """
    cost_usd: Dollars | None = None
    cap: Limit | None = None
    """The request's own output limit."""
    default_cap: Limit | None = None
    """The limit that the agent program usually asks for."""
    window: Limit | None = None
    retries: Count | None = None
    error: str | None = None
    """A status or an error's type. Never its text, which can quote a prompt."""
    signature_class: str | None = None

    @property
    def in_flight(self) -> bool:
        return self.ended is None and self.stop is None and self.started is not None

    @property
    def is_single(self) -> bool:
        """Whether `usage` is that of one response."""
        return self.responses is UNSET or self.responses == 1


class Tool(_Upsert, kw_only=True, tag="tool"):
    """One tool call. Where the vendor's ids repeat, make them unique as `prefix::id`."""

    agent: Id | None = None
    name: str | None = None
    started: Time | None = None
    ended: Time | None = None
    failed: bool | None = None
    digest: str | None = None
    """A hash of its arguments, from `digest()`."""
    waits: bool | None = None
    """It waits for subagents or for the user, so it is neither tool time nor a stall."""

    @property
    def vendor_id(self) -> str:
        return self.id.rpartition(SCOPE_SEPARATOR)[2]


Event: TypeAlias = Agent | Call | Tool


class Problem(Struct, frozen=True):
    """Something that could not be read or run, in a sentence for the user."""

    message: str
    where: str | None = None
    """A file, a host or a plugin."""
    line: int | None = None
    count: int = 1

    def __str__(self) -> str:
        place = self.where if self.line is None else f"{self.where}:{self.line}"
        return f"{place}: {self.message}" if place else self.message
