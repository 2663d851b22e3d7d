"""Alerts, and the settings that the bundled rules use."""

from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

Severity: TypeAlias = Literal["info", "warning", "critical"]
"""The type of `Alert.severity`, from the least serious to the most."""
_Share: TypeAlias = Annotated[float, Meta(gt=0, le=1)]
_Positive: TypeAlias = Annotated[float, Meta(gt=0)]


class Alert(Struct, frozen=True, kw_only=True):
    """Something that the user should know about an agent.

    An alert is listed for as long as its rule keeps returning it. It fires, which means that
    notifiers receive it, when it first appears and again only if its severity rises.

    Attributes:
        kind: The `kind` of the rule that raised it.
        agent: The `AgentView.id` of the agent that it is about. It is empty if the alert is about
            no one agent, and the rule may then set `label` itself.
        message: What happened, in a sentence for the user.
        severity: `info`, `warning` or `critical`.
        basis: Whether its figures are `reported` by a log, `estimated`, or `projected` from time.
        cause: Tells apart several alerts of one kind on one agent. A call's id is a good choice.
        at: When the cause arose, in epoch seconds. The default is when the alert first fired.
        sticky: Whether it stays listed after its rule stops returning it.
        fired_at: When it last fired. treetop fills in this field and the ones below.
        label: The label of the agent.
        tree: The id of the root of the agent's tree.
        cost_usd: What that tree had cost when the alert was last raised, if that is known.
        pid: The process of the agent's session, if that is known.
        detail: A tool's command or file, which a rule may set. It is kept apart from `message`,
            because it is shown only on the screen unless the user passes `--details`.
    """

    kind: str
    agent: str
    message: str
    severity: Severity = "warning"
    basis: Literal["reported", "estimated", "projected"] = "reported"
    cause: str = ""
    at: float | None = None
    sticky: bool = False
    fired_at: float | None = None
    label: str | None = None
    tree: str | None = None
    cost_usd: float | None = None
    pid: int | None = None
    detail: str | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        """The kind, agent and cause. Two alerts with the same key are the same alert."""
        return self.kind, self.agent, self.cause

    @property
    def full_message(self) -> str:
        """The message, followed by the `detail` if there is one."""
        return f"{self.message} ({self.detail})" if self.detail else self.message

    def as_json(self) -> dict[str, Any]:
        """Return the JSON object that the bundled notifiers send for this alert."""
        return {
            "kind": self.kind,
            "agent": self.agent,
            "severity": self.severity,
            "basis": self.basis,
            "message": self.message,
            "at": self.at,
            "fired_at": self.fired_at,
            "label": self.label,
            "tree": self.tree,
            "cost_usd": self.cost_usd,
            "pid": self.pid,
            "detail": self.detail,
        }


class AlertSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[alerts]` table of the config file.

    Attributes:
        mute: The kinds of alert that are switched off.
        near_cap: The share of its output cap at which a response raises a warning.
        near_cap_critical: The share at which that warning becomes critical.
        stalled_after_s: How long a running agent may be silent before it counts as stalled.
        straggler_factor: How many times slower than its siblings a straggler is.
        straggler_siblings: How many siblings that comparison needs.
        cache_miss_calls: How many calls in a row must miss the prompt cache.
        loop_repeats: How many identical tool calls make a loop.
        loop_truncations: How many truncated responses make a loop.
        orphan_after_s: How long an agent may keep spending after its parent has ended.
        context: The share of the context window at which an agent raises a warning.
        budget_usd: The most that one tree should cost, or None for no limit.
        budget_usd_per_hour: The fastest that one tree should spend, or None for no limit.
        quota: The share of a plan's limit at which it raises a warning.
        budget_usd_per_day: The most that all trees together should cost in a calendar day.
        budget_usd_per_month: The same for a calendar month.
    """

    mute: tuple[str, ...] = ()
    near_cap: _Share = 0.8
    near_cap_critical: _Share = 0.95
    stalled_after_s: _Positive = 600.0
    straggler_factor: Annotated[float, Meta(gt=1)] = 3.0
    straggler_siblings: Annotated[int, Meta(ge=2)] = 4
    cache_miss_calls: Annotated[int, Meta(ge=1)] = 3
    loop_repeats: Annotated[int, Meta(ge=2)] = 5
    loop_truncations: Annotated[int, Meta(ge=2)] = 3
    orphan_after_s: _Positive = 10.0
    context: _Share = 0.9
    budget_usd: _Positive | None = None
    budget_usd_per_hour: _Positive | None = None
    quota: _Share = 0.9
    budget_usd_per_day: _Positive | None = None
    budget_usd_per_month: _Positive | None = None
