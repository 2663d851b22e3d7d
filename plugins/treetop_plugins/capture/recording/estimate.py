"""Estimates the tokens in streamed text without a tokenizer.

Each character has a fixed weight, which is a rough number of tokens. Finished calls then show how
many real tokens a unit of weight is for each model.
"""

import string
from dataclasses import dataclass
from typing import Literal, NamedTuple

from treetop.api import canonical_model

TextKind = Literal["prose", "code", "non_ascii"]

_LETTERS_AND_BLANKS = (string.ascii_letters + " \t").encode()
_DIGITS = string.digits.encode()
# A space weighs nothing, and a digit weighs 1.
_LETTER_WEIGHT = 0.2
_PUNCTUATION_WEIGHT = 0.9
_NON_ASCII_WEIGHT = 0.7

_MAX_SAMPLES = 1000
# What is learned halves in weight once it covers this many tokens, so that it follows the work.
_MEMORY_TOKENS = 200_000


@dataclass(slots=True)
class TextSize:
    """The weight of the text that a response has streamed. The text itself is not kept."""

    letters: float = 0.0
    symbols: float = 0.0
    non_ascii: float = 0.0

    def add(self, text: str) -> None:
        """Add the weight of a piece of text."""
        ascii_text = text.encode("ascii", "ignore")
        symbols = ascii_text.translate(None, _LETTERS_AND_BLANKS)
        punctuation_count = len(symbols.translate(None, _DIGITS))
        digit_count = len(symbols) - punctuation_count
        letter_count = len(ascii_text) - len(symbols) - ascii_text.count(b" ")
        self.letters += _LETTER_WEIGHT * letter_count
        self.symbols += digit_count + _PUNCTUATION_WEIGHT * punctuation_count
        self.non_ascii += _NON_ASCII_WEIGHT * (len(text) - len(ascii_text))

    @property
    def weight(self) -> float:
        """The size of the text, in rough tokens."""
        return self.letters + self.symbols + self.non_ascii

    @property
    def kind(self) -> TextKind:
        """What the text mostly is. Tokenizers treat the three kinds very differently."""
        if self.non_ascii > self.weight / 2:
            return "non_ascii"
        if self.symbols > self.weight / 3:
            return "code"
        return "prose"


class _Sample(NamedTuple):
    """The real tokens and the weight of the text in some finished calls."""

    tokens: float
    weight: float


class TokenScales:
    """Owns what finished calls have shown of each model's tokenizer. Its owner does the locking."""

    def __init__(self) -> None:
        # The key is a model and a kind of text, where None stands for all kinds together.
        self._samples: dict[tuple[str, TextKind | None], _Sample] = {}

    def tokens_per_weight(self, model: str, text: TextSize) -> float:
        """Return the model's scale for this kind of text, or else for any text, or else 1."""
        name = canonical_model(model)
        sample = self._samples.get((name, text.kind)) or self._samples.get((name, None))
        if sample is None:
            return 1.0
        return sample.tokens / sample.weight

    def learn(self, model: str, text: TextSize, tokens: int) -> None:
        """Take note that this model counted `tokens` for this text."""
        # If the two differ tenfold, the count was not of this text.
        is_plausible = 0.1 * tokens < text.weight < 10 * tokens
        if not is_plausible or len(self._samples) > _MAX_SAMPLES:
            return
        name = canonical_model(model)
        for kind in (text.kind, None):
            known = self._samples.get((name, kind), _Sample(0, 0))
            if known.tokens > _MEMORY_TOKENS:
                known = _Sample(known.tokens / 2, known.weight / 2)
            self._samples[name, kind] = _Sample(known.tokens + tokens, known.weight + text.weight)
