"""What every protocol tells of one call."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from treetop.api import Stop, Usage
from treetop_plugins.capture.tap.estimate import Text

_ERROR_TYPE = re.compile(r"[A-Za-z_]{1,40}|\d{3}")


@dataclass
class Asked:
    """What the request says. Of its text, only a hash is kept, and only in memory."""

    model: str | None = None
    cap: int | None = None
    effort: str | None = None
    choices: int = 1
    opening: int = 0
    """A hash of what the user said before the model first answered."""
    turns: int = 0
    """How often the model has answered in this conversation."""
    refers_to: tuple[str, ...] = ()
    """Ids of the latest tool calls that it answers, or of the response that it continues."""

    def read_history(self, messages: Iterable[tuple[str | None, object]]) -> None:
        for role, content in messages:
            if role in ("assistant", "model"):
                self.turns += 1
            elif not self.turns and role not in ("system", "developer"):
                self.opening = hash((self.opening, text_of(content)))


@dataclass
class ToolCall:
    id: str | None = None
    name: str | None = None
    checksum: int = 0

    def add_arguments(self, text: str) -> None:
        self.checksum = zlib.crc32(text.encode(errors="replace"), self.checksum)


class Reply(ABC):
    def __init__(self, model_in_path: str | None = None) -> None:
        self.asked = Asked(model=model_in_path)
        self.id: str | None = None
        self.model: str | None = None
        self.service_tier: str | None = None
        self.signature_class: str | None = None
        self.stop: Stop | None = None
        self.error: str | None = None
        self.cost_usd: float | None = None
        self.tools: dict[object, ToolCall] = {}
        self.side_calls: dict[int, tuple[str | None, Usage]] = {}
        """Calls that the vendor made on the way and bills apart, each with its model."""
        self.usage: Usage | None = None
        """The latest counts. Its `output` is None until the stream has counted some."""
        self.text = Text()
        self.weight_when_counted = 0.0
        self.hinted_tokens = 0
        """The vendor's own estimate of reasoning that it does not show."""
        self.shows_reasoning = False
        """All its reasoning is part of `text`."""
        self.hides_reasoning = False
        self.has_summary = False
        """`text` holds some of the reasoning, so its true size is unknown."""

    @abstractmethod
    def read_request(self, body: bytes) -> None:
        """Raises ValueError."""

    @abstractmethod
    def read(self, document: bytes) -> None:
        """Take in one event, or a whole unstreamed body. Raises ValueError."""

    def count(self, usage: Usage) -> None:
        self.usage = usage
        if usage.output:
            self.weight_when_counted = self.text.weight

    def fail(self, error: Any) -> None:
        """Keeps only its type or code, since a message can quote the prompt."""
        words = (
            [error.get(key) for key in ("type", "status", "code")]
            if isinstance(error, dict)
            else []
        )
        self.error = next(
            (str(word) for word in words if word and _ERROR_TYPE.fullmatch(str(word))), "error"
        )


def text_of(content: object) -> str:
    """The text in a string, or in a list of parts."""
    if isinstance(content, list):
        return "".join(
            text_of(part.get("text") or part.get("thinking"))
            for part in content
            if isinstance(part, dict)
        )
    return content if isinstance(content, str) else ""
