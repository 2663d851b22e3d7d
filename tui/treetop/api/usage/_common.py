"""What the usage objects of all vendors have in common."""

from msgspec import Struct

from treetop.api._events import Count

# Vendors use these words for the usual tier or region, and for one that they do not disclose.
_STANDARD_NAMES = frozenset(
    {
        "",
        "auto",
        "default",
        "global",
        "not_available",
        "on_demand",
        "standard",
        "standard_only",
        "traffic_type_unspecified",
        "unspecified",
    }
)
_MAX_COST_USD = 1e9


def priced_tier(name: str | None) -> str | None:
    """Return the `Call.service_tier` for a vendor's tier, or None if it has the usual prices.

    A tier that treetop does not know is passed on, so that its cost is not taken for exact.
    """
    tier = unless_standard(name)
    # Vertex AI writes `priority` as ON_DEMAND_PRIORITY, and its other tiers likewise.
    return tier and tier.removeprefix("on_demand_")


def priced_region(name: str | None) -> str | None:
    """Return the `Call.region` for a vendor's region, or None if it has the usual prices."""
    return unless_standard(name)


def unless_standard(name: str | None) -> str | None:
    if name is None:
        return None
    name = name.lower()
    return None if name in _STANDARD_NAMES else name


class ServerToolUse(Struct, gc=False):
    """The uses of tools that the vendor runs itself, and charges a fee for."""

    web_search_requests: Count | None = None


class _CostDetails(Struct, gc=False):
    """What the model's own host charged, where the router passes that on."""

    upstream_inference_cost: float | None = None


class RouterCost(Struct, gc=False):
    """The fields with which a router, such as OpenRouter, adds a call's cost to a usage object."""

    cost: object = None
    """The router's charge in dollars, as a number or as an object with `total_cost`."""
    cost_usd: float | None = None
    """The whole cost in dollars, which outranks `cost`."""
    is_byok: bool | None = None
    """Whether the user brought their own key, so that `cost` is only the router's fee."""
    cost_details: _CostDetails | None = None
    """What the model's own host charged."""

    def dollars(self) -> float | None:
        """Return the reported cost in US dollars, or None if there is no believable one."""
        cost = self.cost_usd
        if cost is None:
            cost = self._cost_with_upstream()
        if cost is not None and 0 <= cost < _MAX_COST_USD:
            return cost
        return None

    def _cost_with_upstream(self) -> float | None:
        cost = self.cost
        if isinstance(cost, dict):
            cost = cost.get("total_cost")
        if not isinstance(cost, int | float):
            return None
        # With the user's own key ("byok"), OpenRouter's `cost` is only its fee.
        if self.is_byok and self.cost_details:
            return cost + (self.cost_details.upstream_inference_cost or 0)
        return cost
