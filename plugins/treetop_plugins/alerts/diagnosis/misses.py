"""What it cost when prompts missed the cache."""

from typing import NamedTuple

from treetop.api import format_usd
from treetop.api.analysis import Prompt


class Misses(NamedTuple):
    """Sums over some prompts that missed the cache."""

    calls: int = 0
    first_at: float | None = None
    size: int = 0
    cached: int = 0
    saving_if_all_hit: float = 0.0
    """The dollars that the cache would have saved by serving the whole of each prompt."""
    saving_made: float = 0.0

    def plus(self, prompt: Prompt) -> "Misses":
        saving_per_token = prompt.saving_per_token or 0.0
        return Misses(
            calls=self.calls + 1,
            first_at=self.first_at or prompt.call.time,
            size=self.size + prompt.size,
            cached=self.cached + prompt.cached,
            saving_if_all_hit=self.saving_if_all_hit + prompt.size * saving_per_token,
            saving_made=self.saving_made + prompt.cached * saving_per_token,
        )

    def extra_cost_text(self, usual_hit: float) -> str:
        """Say what the prompts cost beyond what they would have at the usual hit rate."""
        extra = usual_hit * self.saving_if_all_hit - self.saving_made
        return f", about {format_usd(extra)} extra" if extra > 0 else ""
