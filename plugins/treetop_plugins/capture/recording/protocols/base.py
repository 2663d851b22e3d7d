"""The facts about one call that every protocol's parser collects."""

import copy
import re
import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass

from treetop.api import Stop, Usage
from treetop.api.usage import SideCall
from treetop_plugins.capture.recording.estimate import TextSize

_ERROR_TYPE_OR_STATUS = re.compile(r"[A-Za-z_]{1,40}|\d{3}")
_MAX_CAP = 10**9
_MODEL_ROLES = ("assistant", "model")
_INSTRUCTION_ROLES = ("system", "developer")


@dataclass
class RequestSummary:
    """What a request asks for. Of its text, only a hash is kept, and only in memory."""

    model: str | None = None
    cap: int | None = None
    effort: str | None = None
    choices: int = 1
    """How many alternative responses it asks for."""
    opening_hash: int = 0
    """A hash of what the user said before the model first answered."""
    turns: int = 0
    """How often the model has answered in this conversation."""
    refers_to: tuple[str, ...] = ()
    """The ids of the latest tool calls that it answers, or of the response that it continues."""
    background: bool = False
    """Whether the vendor is to go on with the response after the connection has closed."""
    checksum: int = 0
    """A checksum of the whole body, by which two recorders can tell that they saw one request."""

    def set_cap(self, tokens: int | None) -> None:
        """Set the output limit. Some hosts take -1 or a huge number to mean that there is none."""
        if tokens is not None and 0 < tokens < _MAX_CAP:
            self.cap = tokens

    def add_message(self, role: str | None, content: object) -> None:
        """Take in the next message of the conversation's history."""
        if role in _MODEL_ROLES:
            self.turns += 1
        elif self.turns == 0 and role not in _INSTRUCTION_ROLES:
            self.opening_hash = hash((self.opening_hash, text_of(content)))


@dataclass
class ToolCall:
    """A tool call in a response. Of its arguments, only a checksum is kept."""

    id: str | None = None
    name: str | None = None
    checksum: int = 0

    def add_arguments(self, text: str) -> None:
        """Take in the next piece of the arguments."""
        self.checksum = zlib.crc32(text.encode(errors="replace"), self.checksum)

    @property
    def digest(self) -> str:
        """What `treetop.api.digest` gives for all the pieces together."""
        return f"{self.checksum:08x}"


class CallParser(ABC):
    """Reads one call's request and the documents of its response, and owns what they have said.

    Each protocol's subclass fills in the attributes. It is used only under the recorder's lock.
    """

    announces_reasoning = True
    """Whether a stream always shows that the model is reasoning, even if it hides the text."""

    def __init__(self, model_in_path: str | None = None) -> None:
        self.request = RequestSummary(model=model_in_path)
        self.response_id: str | None = None
        self.model: str | None = None
        self.service_tier: str | None = None
        self.region: str | None = None
        self.signature_class: str | None = None
        self.stop: Stop | None = None
        self.error: str | None = None
        self.failure: str | None = None
        self.cost_usd: float | None = None
        self.tools: dict[object, ToolCall] = {}
        """The tool calls, each under whatever key its protocol uses to add pieces to it."""
        self.side_calls: list[SideCall] = []
        self.context_tokens: int | None = None
        self.usage: Usage | None = None
        """The vendor's latest counts. Its `output` is None until the stream has counted some."""
        self.text = TextSize()
        """The size of all the output that has streamed."""
        self.weight_when_counted = 0.0
        """The weight of the part of `text` that `usage` includes."""
        self.hinted_tokens = 0
        """The vendor's own estimate of reasoning that it does not show."""
        self.shows_reasoning = False
        """All of the model's reasoning is part of `text`."""
        self.hides_reasoning = False
        """The model has done reasoning that is not part of `text`."""
        self.summarises_reasoning = False
        """`text` holds a summary of the reasoning, so its true size in tokens is unknown."""
        self._failure_by_choice: dict[int | None, str | None] = {}

    @abstractmethod
    def read_request(self, body: bytes) -> None:
        """Take in the request's whole body. Raises ValueError if it is malformed."""

    @abstractmethod
    def read_response(self, document: bytes) -> None:
        """Take in one event, or a whole unstreamed body. Raises ValueError if it is malformed."""

    def read_poll(self, document: bytes) -> None:
        """Take in a document of a later request for the same response, which ran in the background.

        A stream that is resumed can repeat text, so only the status and the counts are new.
        """
        text_so_far = copy.copy(self.text)
        try:
            self.read_response(document)
        finally:
            self.text = text_so_far

    @property
    def is_pending(self) -> bool:
        """Whether the vendor has accepted a background request, and has not finished it."""
        has_ended = self.stop is not None or self.error is not None
        return self.request.background and bool(self.response_id) and not has_ended

    @property
    def model_name(self) -> str:
        """The model that answers or, until the response names it, the one that was asked for."""
        return self.model or self.request.model or ""

    @property
    def counted_output(self) -> int:
        """The output tokens that the vendor has counted so far."""
        if self.usage is None:
            return 0
        return self.usage.output or 0

    def answer_ids(self) -> frozenset[str]:
        """Return the vendor's ids by which a later request can refer to this response."""
        ids = [self.response_id, *(tool.id for tool in self.tools.values())]
        return frozenset(filter(None, ids))

    def _set_identity(self, response_id: str | None, model: str | None) -> None:
        """Keep the first id and the latest model that the response gives."""
        self.response_id = self.response_id or response_id
        self.model = model or self.model

    def _set_choice_stop(self, index: int | None, stop: Stop | None, failure: str | None) -> None:
        """Take in how one of the choices stopped.

        If any choice was cut off, so was the response. It has failed only if they all have.
        """
        if stop is None:
            return
        if self.stop != "length":
            self.stop = stop
        self._failure_by_choice[index] = failure
        self.failure = failure if all(self._failure_by_choice.values()) else None

    def _set_usage(self, usage: Usage) -> None:
        self.usage = usage
        if usage.output:
            self.weight_when_counted = self.text.weight

    def _set_error(self, error: object) -> None:
        """Keep only an error's type or code, since its message can quote the prompt."""
        self.error = "error"
        if not isinstance(error, dict):
            return
        for key in ("type", "status", "code"):
            word = str(error.get(key) or "")
            if _ERROR_TYPE_OR_STATUS.fullmatch(word):
                self.error = word
                return


def text_of(content: object) -> str:
    """Return the text of a message's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        return ""
    parts = [part for part in content if isinstance(part, dict)]
    return "".join(text_of(part.get("text") or part.get("thinking")) for part in parts)
