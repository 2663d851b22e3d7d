"""Estimates the tokens in streamed text without a tokenizer, and learns each model's scale."""

import string
from dataclasses import dataclass

from treetop.api import canonical_model

_LETTERS = (string.ascii_letters + " \t").encode()
_DIGITS = string.digits.encode()
_MAX_MODELS = 1000
# What is learned halves in weight once it covers this many tokens, so that it follows the work.
_MEMORY_TOKENS = 200_000


@dataclass(slots=True)
class Text:
    """How much text has streamed, in rough tokens. The text itself is not kept."""

    words: float = 0.0
    symbols: float = 0.0
    foreign: float = 0.0

    def add(self, text: str) -> None:
        plain = text.encode("ascii", "ignore")
        marks = plain.translate(None, _LETTERS)
        punctuation = len(marks.translate(None, _DIGITS))
        self.words += 0.2 * (len(plain) - len(marks) - plain.count(b" "))
        self.symbols += len(marks) - 0.1 * punctuation
        self.foreign += 0.7 * (len(text) - len(plain))

    @property
    def weight(self) -> float:
        return self.words + self.symbols + self.foreign

    @property
    def kind(self) -> str:
        if self.foreign > self.weight / 2:
            return "foreign"
        return "code" if self.symbols > self.weight / 3 else "prose"


class Scales:
    """True tokens over rough ones, for each model: by kind of text where that kind has been seen."""

    def __init__(self) -> None:
        self._learned: dict[tuple[str, str | None], tuple[float, float]] = {}

    def of(self, model: str, text: Text) -> float:
        name = canonical_model(model)
        tokens, weight = self._learned.get((name, text.kind)) or self._learned.get(
            (name, None), (1, 1)
        )
        return tokens / weight

    def learn(self, model: str, text: Text, tokens: int) -> None:
        # Beyond this, most of the tokens were not in the text.
        if not 0.1 * tokens < text.weight < 10 * tokens or len(self._learned) > _MAX_MODELS:
            return
        for key in (canonical_model(model), text.kind), (canonical_model(model), None):
            known_tokens, known_weight = self._learned.get(key, (0, 0))
            kept = 0.5 if known_tokens > _MEMORY_TOKENS else 1
            self._learned[key] = kept * known_tokens + tokens, kept * known_weight + text.weight
