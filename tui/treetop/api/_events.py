"""The events that every source gives: agents, model calls and tool calls.

Events are upserts. A later event with the same type and id revises the fields that it carries, and
a field that is None keeps its earlier value.
"""

from typing import Annotated, Literal, TypeAlias

from msgspec import UNSET, Meta, Struct, UnsetType

SCOPE_SEPARATOR = "::"
# This is in the year 5138, so a time in milliseconds is larger and can be refused.
LATEST_TIME = 1e11
# Even with hooks and formatters around it, a quick tool is done in this time.
QUICK_TOOL_S = 10.0

Count: TypeAlias = Annotated[int, Meta(ge=0, le=10**12)]
"""A number of tokens or searches, from 0 to a million million."""
Limit: TypeAlias = Annotated[int, Meta(ge=1, le=10**12)]
Id: TypeAlias = Annotated[str, Meta(min_length=1, max_length=4096)]
Time: TypeAlias = Annotated[
    float, Meta(ge=0, le=LATEST_TIME, description="Epoch seconds, or RFC 3339 in a log.")
]
Dollars: TypeAlias = Annotated[float, Meta(ge=0, le=1e9)]

# Never add a value to these: treetop 0.1.0 drops an event with one that it does not know.
State: TypeAlias = Literal["running", "waiting", "done", "failed"]
"""The type of `Agent.state`."""
Stop: TypeAlias = Literal["end", "tool", "length", "error", "cancelled", "lost"]
"""The type of `Call.stop`, which says why a call ended."""
Basis: TypeAlias = Literal["reported", "estimated", "lower_bound"]
"""The type of `Call.basis`, which says how its usage is known."""
Origin: TypeAlias = Literal["file", "trace", "wire"]
"""The type of an event's `origin`, which is the kind of source that saw it."""


class Usage(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The token counts of one response.

    Leave out a count that you do not know. A 0 says that there really were no such tokens.
    Creating a usage raises ValueError if a part is larger than the whole that includes it.

    Attributes:
        input: All tokens of the prompt, including `cache_read` and `cache_write`.
        cache_read: The input tokens that were read from the prompt cache.
        cache_write: The input tokens that were written to the cache, including `cache_write_1h`.
        cache_write_1h: The tokens that were written to the cache for an hour.
        output: All tokens of the response, including `reasoning`.
        reasoning: The output tokens that were spent on thinking.
        searches: The number of web searches that the vendor bills for.
        cache_write_12h: The part of `cache_write` that was written to the cache for twelve hours.
        audio_input: The input tokens that were audio, whether or not they were cached.
        audio_output: The output tokens that were audio.
        image_output: The output tokens that were images.
    """

    input: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    cache_write_1h: Count | None = None
    output: Count | None = None
    reasoning: Count | None = None
    searches: Count | None = None
    cache_write_12h: Count | None = None
    audio_input: Count | None = None
    audio_output: Count | None = None
    image_output: Count | None = None

    def __post_init__(self) -> None:
        if self.input is not None and (self.cache_read or 0) + (self.cache_write or 0) > self.input:
            raise ValueError(f"input ({self.input}) must include cache_read and cache_write")
        if self.reasoning and self.output is not None and self.reasoning > self.output:
            raise ValueError(f"output ({self.output}) must include reasoning ({self.reasoning})")
        if self.cache_write_1h and self.cache_write_1h > (self.cache_write or 0):
            raise ValueError(f"cache_write must include cache_write_1h ({self.cache_write_1h})")
        if self.cache_write_12h or self.audio_input or self.audio_output or self.image_output:
            self._check_rare_parts()

    def _check_rare_parts(self) -> None:
        long_writes = (self.cache_write_1h or 0) + (self.cache_write_12h or 0)
        if long_writes > (self.cache_write or 0):
            raise ValueError(f"cache_write must include cache_write_12h ({self.cache_write_12h})")
        if self.input is not None and (self.audio_input or 0) > self.input:
            raise ValueError(f"input ({self.input}) must include audio_input ({self.audio_input})")
        media_output = (self.audio_output or 0) + (self.image_output or 0)
        if self.output is not None and media_output > self.output:
            raise ValueError(f"output ({self.output}) must include audio_output and image_output")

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
        cache_write_12h: int | None = None,
        audio_input: int | None = None,
        audio_output: int | None = None,
        image_output: int | None = None,
    ) -> "Usage":
        """Return a usage for counts whose parts may be larger than their wholes.

        Use it for a log that passes on the counts of any host. If the cached tokens exceed the
        input, the host has counted them apart, so they are added to it. Any other part is cut down
        to the size of its whole.
        """
        cached = (cache_read or 0) + (cache_write or 0)
        if input is not None and cached > input:
            input += cached
        cache_write_1h = _at_most(cache_write_1h, cache_write or 0)
        shorter_writes = (cache_write or 0) - (cache_write_1h or 0)
        audio_output = _at_most(audio_output, output)
        other_output = output and output - (audio_output or 0)
        return cls(
            input=input,
            cache_read=cache_read,
            cache_write=cache_write,
            cache_write_1h=cache_write_1h,
            output=output,
            reasoning=_at_most(reasoning, output),
            searches=searches,
            cache_write_12h=_at_most(cache_write_12h, shorter_writes),
            audio_input=_at_most(audio_input, input),
            audio_output=audio_output,
            image_output=_at_most(image_output, other_output),
        )


def _at_most(part: int | None, whole: int | None) -> int | None:
    if part is None or whole is None:
        return part
    return min(part, whole)


class Quota(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """How much of one of a plan's limits an account had used at one moment.

    Attributes:
        provider: Whose plan it is, such as `codex` or `claude-code`.
        name: Which of the plan's limits it is, such as `5h` or `7d`.
        used: The share that was used, from 0 to 1.
        at: When that was reported. The latest report counts, and reports are never added up.
        resets_at: When the limit starts afresh. From then on, its use is unknown.
    """

    provider: str
    name: str
    used: Annotated[float, Meta(ge=0, le=1)]
    at: Time
    resets_at: Time | None = None

    @staticmethod
    def name_for(minutes: int) -> str:
        """Return the name of a limit whose window is this long, such as `90m`, `5h` or `7d`."""
        for unit, unit_minutes in (("d", 1440), ("h", 60)):
            count = round(minutes / unit_minutes)
            # Some servers report a window as one minute short.
            if count and count * unit_minutes - minutes in (0, 1):
                return f"{count}{unit}"
        return f"{minutes}m"

    def used_at(self, now: float) -> float | None:
        """Return the share that is used, or None if the limit has been reset since the report."""
        if self.resets_at is not None and now >= self.resets_at:
            return None
        return self.used


class Presence(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What a `Probe` knows of a session from outside its log. It is never stored.

    Attributes:
        pid: The process that the user talks to. It is never a daemon that several sessions share.
        process_started: What `psutil.Process.create_time` gives for it. Set it only if the process
            is certainly this session's and in treetop's pid namespace, since it allows a signal.
        alive: Whether the session can still work. It is None if that cannot be told.
        detached: Whether it is alive although its terminal has gone.
        status: `busy`, or what it waits for: a `permission`, the answer to a `question`, or its
            next `prompt`. It outranks a log that shows no later work.
        since: When the status began or, for a session that is not alive, when it was found gone.
        is_guess: Whether the status is inferred, and not stated by the program.
        interrupt_keys: The keys that interrupt its turn, as tmux names them, such as `Escape`.
    """

    pid: Annotated[int, Meta(ge=1, le=2**32)] | None = None
    process_started: Time | None = None
    alive: bool | None = None
    detached: bool = False
    status: str | None = None
    since: Time | None = None
    is_guess: bool = False
    interrupt_keys: tuple[str, ...] = ()


class _Upsert(Struct, kw_only=True, omit_defaults=True, gc=False, tag_field="type"):
    """The fields that all events share. Each public class describes them, for `help()`."""

    id: Id
    origin: Origin | None = None
    claim: bool | None = None
    withdrawn: bool | None = None


class Agent(_Upsert, kw_only=True, tag="agent"):
    """An orchestrator, a subagent, or a row that groups them.

    Attributes:
        id: Its name in this source. A later event with this id revises the fields that it carries.
        parent: The id of the agent that started it, which need not be logged first, or at all.
        label: The name to show in place of its id.
        state: `running`, `waiting` for the user or for children, `done` or `failed`.
        at: When it was last seen in this state.
        started: When its session began. A call that two sessions hold belongs to the older one.
        tags: Words by which reports can group it.
        provider: The name of the program that runs it. The default is the provider's name.
        host: The machine that it runs on, if that is not this one.
        reward: The score of a rollout in an evaluation.
        iterations: How often a step of a workflow has run.
        minor: Whether it is housekeeping, which starts folded and is not compared with siblings.
        partial: Whether it spends tokens that no log shows, so that its figures are lower bounds.
        provisional: Whether it is a guess at who made some calls. It gives way to the agent that
            another source names for them.
        waiting_for: With the state `waiting`: `children`, a `permission`, the answer to a
            `question`, or its next `prompt`, which is the default.
        error: With the state `failed`: an HTTP status or the type of the error, never its text.
            `cancelled` says that someone stopped it on purpose, which raises no alert.
        compacted_at: When its context was last compacted or cleared.
        role: The job that it does. Alert rules compare only siblings with the same role and tags.
        cwd: The folder that it works in. Without one, it has the folder of its parent.
        project: The name of its repository, if the log tells. The default is the end of `cwd`.
        branch: The git branch that it works on. Without one, it has the branch of its parent.
        compacted_tokens: The size of its context just after `compacted_at`.
        context_window: The size of its context window, if that outranks what its calls say.
        quotas: The latest that it has heard about the limits of its account's plan.
        logs_late: Whether its log shows nothing of a call until the call's tools have finished.
            A silence can then be a long tool or a permission prompt, and is not called a stall.
        presence: What is known of its process. Only a `Probe` can give this.
        origin: The kind of source that saw it: `file` (the default), `trace` or `wire`.
        claim: Whether this event outranks what other sources say about its parent.
        withdrawn: Whether to take back all that this source has said under this id.
    """

    parent: Id | None = None
    label: str | None = None
    state: State | None = None
    at: Time | None = None
    started: Time | None = None
    tags: tuple[str, ...] | None = None
    provider: str | None = None
    host: str | None = None
    reward: Annotated[float, Meta(ge=-1e12, le=1e12)] | None = None
    iterations: Count | None = None
    minor: bool | None = None
    partial: bool | None = None
    provisional: bool | None = None
    waiting_for: str | None = None
    error: str | None = None
    compacted_at: Time | None = None
    role: str | None = None
    cwd: str | None = None
    project: str | None = None
    branch: str | None = None
    compacted_tokens: Count | None = None
    context_window: Limit | None = None
    quotas: tuple[Quota, ...] | None = None
    presence: Presence | None = None
    logs_late: bool | None = None


class Call(_Upsert, kw_only=True, tag="call"):
    """One request to a model, and its response.

    Attributes:
        id: Its name in this source. A later event with this id revises the fields that it carries.
        agent: The id of the agent that made it. The first event for a call must give this.
        aliases: Other ids of the same call, in this source or another.
        model: The model that answered.
        requested_model: The model that was asked for.
        effort: The reasoning effort that was asked for.
        service_tier: A tier that has its own prices, such as `priority`, `flex` or `fast`.
        started: When the request was sent. Until it has `ended` or `stop`, the call is in flight.
        first_token: When the response began to arrive.
        ended: When the response was complete.
        at: When the output of a call in flight last grew.
        stop: Why it ended: `end`, `tool` to call a tool, or `length` at its output cap. `error`
            and `cancelled` are failed attempts, and `lost` is a response that a log only hints at.
        usage: Its token counts.
        basis: How `usage` is known: `reported` (the default), `estimated` or `lower_bound`.
        responses: How many responses `usage` sums. Leave it out for a single response, and give
            None for an unknown number. A sum is never compared with an output cap. A 0 marks a
            call that gives only the times of a response whose tokens are in some sum.
        cost_usd: Its cost, if the source knows it.
        cap: The output limit that the request set.
        default_cap: The output limit that the agent program usually sets.
        window: The size of the model's context window.
        retries: How many attempts failed before this one.
        error: An HTTP status or the type of an error. Never give its text, which can quote a
            prompt. On a call in flight, it says why the attempt before this one failed.
        signature_class: The vendor whose reasoning signature the response carries.
        failure: The vendor's reason, if the response arrived and was no success, such as
            `refusal` or `content_filter`. The call and its tokens still count.
        region: A region that has its own prices, such as `us`.
        context_tokens: The size of the agent's context after it, if that is not its input plus its
            output. A 0 marks a call on the side, such as one that writes a title or a summary.
        breakdown_of: For a program that gives reasoning and cache writes only as totals: the number
            of the agent's calls that lack these two counts, and whose totals `usage` gives. Their
            input and output already include them. Give no other count, and 0 for `responses`.
        origin: The kind of source that saw it: `file` (the default), `trace` or `wire`.
        claim: Whether this event outranks what other sources say about its agent.
        withdrawn: Whether to take back all that this source has said under this id.
    """

    agent: Id | None = None
    aliases: tuple[Id, ...] | None = None
    model: str | None = None
    requested_model: str | None = None
    effort: str | None = None
    service_tier: str | None = None
    started: Time | None = None
    first_token: Time | None = None
    ended: Time | None = None
    at: Time | None = None
    stop: Stop | None = None
    usage: Usage | None = None
    basis: Basis | None = None
    responses: Count | UnsetType | None = UNSET
    cost_usd: Dollars | None = None
    cap: Limit | None = None
    default_cap: Limit | None = None
    window: Limit | None = None
    retries: Count | None = None
    error: str | None = None
    signature_class: str | None = None
    failure: str | None = None
    region: str | None = None
    context_tokens: Count | None = None
    breakdown_of: Count | None = None

    @property
    def in_flight(self) -> bool:
        """Whether the call has started and has not yet ended."""
        return self.ended is None and self.stop is None and self.started is not None

    @property
    def is_single(self) -> bool:
        """Whether `usage` is that of one response, and not a sum."""
        return self.responses is UNSET or self.responses == 1


class Tool(_Upsert, kw_only=True, tag="tool"):
    """One call of a tool by an agent.

    Attributes:
        id: Its name in this source. If the vendor's ids repeat, make them unique as `prefix::id`.
        agent: The id of the agent that called it. The first event for a tool must give this.
        name: The name of the tool, such as `bash`.
        started: When the model called it.
        ended: When its result arrived.
        failed: Whether its result was an error.
        digest: A hash of its arguments, by which repeated calls are noticed.
        waits: Whether it waits for subagents or for the user. That is no tool time and no stall.
        waiting_for: For a tool that `waits` for the user: `permission` or `question`.
        may_ask: Whether the program may be asking the user for a permission before it runs the
            tool, without saying so in its log.
        quick: Whether the tool takes only milliseconds. With `may_ask`, a longer time is a prompt.
        running_since: When it really began to run, if the log tells that apart from `started`.
        polls: Whether it only checks on other work, so that calling it again is no loop.
        result_digest: A hash of its result. The same arguments with a new result are no loop.
        summary: Its command or file, in one short line. It is shown on the screen, and reaches no
            file, JSON, notifier or metric unless the user passes `--details`.
        origin: The kind of source that saw it: `file` (the default), `trace` or `wire`.
        claim: Whether this event outranks what other sources say about its agent.
        withdrawn: Whether to take back all that this source has said under this id.
    """

    agent: Id | None = None
    name: str | None = None
    started: Time | None = None
    ended: Time | None = None
    failed: bool | None = None
    digest: str | None = None
    waits: bool | None = None
    waiting_for: str | None = None
    may_ask: bool | None = None
    quick: bool | None = None
    running_since: Time | None = None
    polls: bool | None = None
    result_digest: str | None = None
    summary: str | None = None

    @property
    def vendor_id(self) -> str:
        """The id without its prefixes, as the model's vendor wrote it."""
        return self.id.rpartition(SCOPE_SEPARATOR)[2]

    @property
    def working_span(self) -> tuple[float, float] | None:
        """When a finished tool began and ended its work, or None if all its time was a wait."""
        if self.waits or not self.started or not self.ended:
            return None
        if self.running_since:
            return min(max(self.started, self.running_since), self.ended), self.ended
        if self.quick and self.may_ask and self.ended - self.started > QUICK_TOOL_S:
            return None
        return self.started, self.ended


Event: TypeAlias = Agent | Call | Tool
"""Anything that a provider can report: an agent, a model call or a tool call."""


class Problem(Struct, frozen=True):
    """Something that could not be read or run, which treetop lists for the user.

    Attributes:
        message: What went wrong and, if possible, what to do about it.
        where: The file, host or plugin that it concerns.
        line: The line of that file, counted from 1.
        count: How many times it happened.
    """

    message: str
    where: str | None = None
    line: int | None = None
    count: int = 1

    def __str__(self) -> str:
        place = self.where if self.line is None else f"{self.where}:{self.line}"
        return f"{place}: {self.message}" if place else self.message
