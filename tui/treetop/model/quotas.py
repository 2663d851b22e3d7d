"""Keeps the latest report on each of a plan's limits."""

from collections.abc import Iterable

from msgspec import structs

from treetop.api import Agent, Event, Quota
from treetop.model.flights import clamp_future_time

HostedQuotas = tuple[tuple[str | None, Quota], ...]


class Quotas:
    """Owns the latest report for each host, provider and name. Only the reader thread calls it.

    A report is a fact about an account and not about the agent that heard it. It is therefore
    taken from the events before they are merged, and it stays when its agent gives way to another,
    is taken back or leaves the window of time.
    """

    def __init__(self) -> None:
        self.latest: HostedQuotas = ()
        """Sorted by host, provider and name. It is the same tuple while nothing changes."""
        self._by_limit: dict[tuple[str, str, str], Quota] = {}

    def note(
        self, events: Iterable[Event], *, host: str | None, written_at: float, now: float
    ) -> None:
        """Take in the reports among some events, which were written no later than `written_at`."""
        for event in events:
            if type(event) is Agent and event.quotas:
                for quota in event.quotas:
                    # A report from the future would outrank all that follow it.
                    at = clamp_future_time(quota.at, written_at, now)
                    self._keep_if_latest(host or event.host, structs.replace(quota, at=at))

    def _keep_if_latest(self, host: str | None, quota: Quota) -> None:
        limit = (host or "", quota.provider, quota.name)
        known = self._by_limit.get(limit)
        if known is not None and _recency(quota) <= _recency(known):
            return
        self._by_limit[limit] = quota
        in_order = sorted(self._by_limit.items())
        self.latest = tuple((place or None, report) for (place, _, _), report in in_order)


def _recency(quota: Quota) -> tuple[float, float, float]:
    """Among reports of one moment, the later window wins, and then the higher use."""
    return quota.at, quota.resets_at or 0, quota.used
