"""Works out a response's usage from the vendor's counts and from the text that has streamed."""

from typing import NamedTuple

from msgspec import structs

from treetop.api import Basis, Usage
from treetop_plugins.capture.recording.estimate import TokenScales
from treetop_plugins.capture.recording.protocols.base import CallParser
from treetop_plugins.capture.recording.reasoning import ReasoningHabits

# A model that takes longer than this over its first token has been thinking out of sight.
_PROMPT_START_S = 5.0
# A smaller estimate says too little to stand in for a count that never came.
_MIN_FINAL_ESTIMATE = 200
_MIN_TOKENS_TO_LEARN = 20
# Each tool call costs up to 45 tokens besides its arguments, which would skew a small sample.
_MIN_TOKENS_TO_LEARN_PER_TOOL = 400


class UsageReading(NamedTuple):
    """A call's usage and how it is known. A basis of None means that the vendor reported it."""

    usage: Usage | None
    basis: Basis | None = None


class OutputCounter:
    """Reads one call's parser, and fills the gaps in its counts with estimates."""

    def __init__(self, parser: CallParser, scales: TokenScales, habits: ReasoningHabits) -> None:
        self._parser = parser
        self._scales = scales
        self._habits = habits

    def so_far(self, first_token_delay_s: float) -> UsageReading:
        """Return the vendor's latest counts, plus an estimate of what has streamed since."""
        parser = self._parser
        uncounted = self._uncounted_tokens()
        if not uncounted:
            return UsageReading(parser.usage)
        reported = parser.usage or Usage()
        estimate = self._held_to_cap(parser.counted_output + round(uncounted))
        output = max(estimate, parser.counted_output, reported.reasoning or 0)
        usage = structs.replace(reported, output=output)
        if self._misses_reasoning(first_token_delay_s):
            return UsageReading(usage, "lower_bound")
        return UsageReading(usage, "estimated")

    def final(
        self, first_token_delay_s: float, *, was_streamed: bool, was_broken_off: bool
    ) -> UsageReading:
        """Return the usage of a response that has ended."""
        reported = self._parser.usage
        usage, basis = self.so_far(first_token_delay_s)
        if reported is None or reported.output is None:
            if usage is not None and (usage.output or 0) >= _MIN_FINAL_ESTIMATE:
                return UsageReading(usage, basis)
            return UsageReading(reported)
        if self._parser.stop is not None or not was_streamed:
            return UsageReading(reported)
        # The stream ended with no stop reason, so its last count may not be the final one.
        if basis is not None:
            return UsageReading(usage, basis)
        return UsageReading(usage, "lower_bound" if was_broken_off else None)

    def learn(self, reported: Usage) -> None:
        """Improve later estimates, if the final counts show how many tokens the text was."""
        parser = self._parser
        if reported.reasoning is not None:
            self._habits.learn(self._model, parser.request.effort, reported.reasoning)
        has_uncounted_reasoning = parser.hides_reasoning and reported.reasoning is None
        if parser.summarises_reasoning or reported.searches or has_uncounted_reasoning:
            return
        if parser.side_calls:
            return  # Some of the text can be theirs.
        text_tokens = reported.output or 0
        if not parser.shows_reasoning:
            text_tokens -= reported.reasoning or 0
        enough = _MIN_TOKENS_TO_LEARN + _MIN_TOKENS_TO_LEARN_PER_TOOL * len(parser.tools)
        if text_tokens >= enough:
            self._scales.learn(self._model, parser.text, text_tokens)

    @property
    def _model(self) -> str:
        """The requested name comes first, because it is known before the first chunk."""
        return self._parser.request.model or self._parser.model or ""

    def _uncounted_tokens(self) -> float:
        parser = self._parser
        new_weight = parser.text.weight - parser.weight_when_counted
        tokens = new_weight * self._scales.tokens_per_weight(self._model, parser.text)
        if not parser.counted_output:
            tokens += parser.hinted_tokens
        return tokens

    def _held_to_cap(self, tokens: int) -> int:
        """No response is longer than its cap, which applies to each of its choices."""
        request = self._parser.request
        if request.cap is None:
            return tokens
        return min(tokens, request.cap * max(1, request.choices))

    def _misses_reasoning(self, first_token_delay_s: float) -> bool:
        """Say whether the model has done reasoning that the estimate does not include."""
        parser = self._parser
        if parser.counted_output or parser.hinted_tokens or parser.shows_reasoning:
            return False
        if parser.hides_reasoning or first_token_delay_s > _PROMPT_START_S:
            return True
        if parser.announces_reasoning:
            return False
        return self._habits.is_expected(self._model, parser.request.effort)
