"""Decides the exit status that `--fail-on` asks for. It needs nothing but the public types."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from treetop.api._alerts import Alert
from treetop.api._events import Problem
from treetop.api._extensions import AlertRule

UNREAD_STATUS = 1
FAILED_STATUS = 3

_ANY = "any"
_EMPTY = "empty"

# A problem is known by its words, since another host, of any release, sends nothing else.
# The patterns are compiled on first use, which spares every command a millisecond.
_LOST_SOURCE = (
    r"cannot be (read|listed)|none of its \d+ lines|its only line|is no log that|is neither a file"
    r"|skipped a document|internal error|provider \S+ failed"
)
# With another host's name before it, a place reads `build1:provider codex`.
_WHOLE_READER = r"(^|:)(host|provider|plugin) [^/]+$|^host "
_LESSER_FAULT = (
    r"skipped|\d+ more lines? skipped|`\w+` (is|has) |gave an invalid event|failed to close"
    r"|is named in the settings"
)


def is_unread(problem: Problem) -> bool:
    """Whether a problem says that a whole host, path, provider or store could not be read."""
    if re.match(_LOST_SOURCE, problem.message):
        return True
    # A file that is read as one document has no line to name.
    if problem.message.startswith("skipped: ") and "/" in (problem.where or ""):
        return problem.line is None
    if re.search(_WHOLE_READER, problem.where or ""):
        return not re.match(_LESSER_FAULT, problem.message)
    return False


class Verdict(NamedTuple):
    """An exit status, and the reasons for it that no printed alert gives."""

    status: int
    """0 for a pass, 3 if something that `--fail-on` names happened, or 1 if a log was unread."""
    reasons: tuple[str, ...] = ()
    """Sentences to print for the user."""


class Gate(NamedTuple):
    """What `--fail-on` names. A gate that names nothing lets everything pass."""

    kinds: frozenset[str] = frozenset()
    fails_on_empty: bool = False

    @classmethod
    def parse(
        cls, words: Iterable[str], rules: Collection[AlertRule], muted: Collection[str]
    ) -> "Gate":
        """Build a gate from kinds of alert, `any` and `empty`.

        A misspelt or muted kind would let a CI job pass for ever, so either raises ValueError.
        """
        named = {word for word in words if word}
        known = {rule.kind for rule in rules}

        unknown = sorted(named - known - {_ANY, _EMPTY})
        if unknown:
            choices = ", ".join([_ANY, _EMPTY, *sorted(known)])
            raise ValueError(f"no alert is called {unknown[0]!r}; choose from {choices}")
        named_and_muted = sorted(named.intersection(muted))
        if named_and_muted:
            raise ValueError(f"{named_and_muted[0]} is muted in the config file")

        kinds = named & known
        if _ANY in named:
            kinds |= {rule.kind for rule in rules if not rule.calm}
        return cls(frozenset(kinds), _EMPTY in named)

    @property
    def is_set(self) -> bool:
        return bool(self.kinds) or self.fails_on_empty

    def matches(self, alerts: Iterable[Alert]) -> bool:
        """Whether one of these alerts is of a kind that fails the gate."""
        return any(alert.kind in self.kinds for alert in alerts)

    def judge(
        self, alerts: Iterable[Alert], problems: Iterable[Problem], *, has_agents: bool
    ) -> Verdict:
        """Judge a run that is over.

        An alert is a failure whatever else was lost. A run whose logs could not be read is not
        known to be empty.
        """
        if not self.is_set:
            return Verdict(0)
        if self.matches(alerts):
            return Verdict(FAILED_STATUS)
        places = dict.fromkeys(problem.where for problem in problems if is_unread(problem))
        if places:
            reasons = [f"--fail-on cannot pass, as {place} could not be read." for place in places]
            return Verdict(UNREAD_STATUS, tuple(reasons))
        if self.fails_on_empty and not has_agents:
            return Verdict(FAILED_STATUS, ("--fail-on empty: no agent was found.",))
        return Verdict(0)
