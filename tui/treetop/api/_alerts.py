"""Alerts, and the settings that their rules go by."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

Severity: TypeAlias = Literal["info", "warning", "critical"]
_Share: TypeAlias = Annotated[float, Meta(gt=0, le=1)]
_Positive: TypeAlias = Annotated[float, Meta(gt=0)]


class Alert(Struct, frozen=True, kw_only=True):
    """Something that the user should know. It is listed for as long as its rule keeps giving it."""

    kind: str
    agent: str
    """An `AgentView.id`."""
    message: str
    severity: Severity = "warning"
    basis: Literal["reported", "estimated", "projected"] = "reported"
    cause: str = ""
    """Tells alerts of one kind on one agent apart. Each fires once, and again only if its severity rises."""
    at: float | None = None
    """When the cause arose; by default, when the alert first fired."""
    sticky: bool = False
    """Stays listed after its rule stops giving it."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.agent, self.cause


class AlertSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[alerts]` table of the config file."""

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
