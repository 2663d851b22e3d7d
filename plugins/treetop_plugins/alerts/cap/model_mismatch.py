"""The `model_mismatch` alert: another model answered than the one that was asked for."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from treetop.api import AgentView, Alert, CallView, canonical_model
from treetop_plugins.alerts.summaries import Summaries

# These names ask for a choice to be made, so no answer to them is a mismatch.
_ROUTING_NAME = re.compile(r"(^|-)(auto|default|inherit|router|opusplan|best)($|-)")
_RELEASE_SUFFIX = re.compile(r"(-(latest|preview|exp|\d{3,4}|\d\d-\d\d(\d\d)?)|:\w+)+$")
# These aliases stand for whichever model of a family is current.
_FAMILY_ALIASES = {"deepseek-chat": "deepseek", "deepseek-reasoner": "deepseek"}


class _Occurrences(NamedTuple):
    """How often one model answered in place of another, and when it first did."""

    calls: int
    first_at: float | None


class _Mismatches:
    """A summary of an agent's calls, by the model that was asked for and the one that answered."""

    def __init__(self) -> None:
        self.by_models: Mapping[tuple[str, str], _Occurrences] = {}

    def add(self, call: CallView) -> None:
        asked = call.event.requested_model
        served = call.event.model
        if not asked or not served or asked == served or answers_to(served, asked):
            return
        before = self.by_models.get((asked, served), _Occurrences(0, call.time))
        after = _Occurrences(before.calls + 1, before.first_at)
        self.by_models = {**self.by_models, (asked, served): after}


class ModelMismatch:
    """Gives one alert for each pair of a requested model and a different one that answered."""

    def __init__(self) -> None:
        self._summaries: Summaries[_Mismatches] = Summaries()

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        mismatches = self._summaries.of(agent.id, agent.calls, _Mismatches())
        for (asked, served), occurrences in mismatches.by_models.items():
            # Failed attempts and breakdowns are not among the calls that the screen counts.
            calls = max(occurrences.calls, agent.own.counted_calls)
            noun = "call" if calls == 1 else "calls"
            yield Alert(
                kind="model_mismatch",
                agent=agent.id,
                cause=f"{asked}>{served}",
                at=occurrences.first_at,
                message=f"{agent.label} asked for {asked} and got {served}, "
                f"in {occurrences.calls} of {calls} {noun}. "
                "Check the router or fallback that chose it.",
            )


@lru_cache(maxsize=1024)
def answers_to(served: str, asked: str) -> bool:
    """Say whether `served` is the model asked for, a release of it, or what an alias stands for."""
    wanted = _RELEASE_SUFFIX.sub("", canonical_model(asked))
    got = _RELEASE_SUFFIX.sub("", canonical_model(served))
    if _ROUTING_NAME.search(wanted):
        return True
    # A bare version stands for its flagship, as `gpt-5.6` does for `gpt-5.6-sol`.
    if wanted.removesuffix("-0") in (got, got.removesuffix("-sol")):
        return True
    return _is_alias_of(wanted, got)


def _is_alias_of(alias: str, model: str) -> bool:
    """An alias is a name with no version, such as `sonnet` or `gemini-flash-lite`."""
    model_words = [word for word in model.split("-") if not re.search(r"\d", word)]
    if alias in _FAMILY_ALIASES:
        return _FAMILY_ALIASES[alias] in model_words[:1]
    without_vendor = model_words[1:]
    return alias.split("-") in (model_words, without_vendor)
