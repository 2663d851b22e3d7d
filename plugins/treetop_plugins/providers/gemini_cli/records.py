"""The fields of Gemini CLI's records that treetop reads."""

from typing import Any

from msgspec import Raw, Struct, field

from treetop.api import Count, Usage, decoder
from treetop.api.usage import gemini_usage

_SUBAGENT_FAILURES = ("TIMEOUT", "MAX_TURNS", "ERROR_NO_COMPLETE_TASK_CALL")


class Tokens(Struct):
    """The counts of Gemini's API for one response, under Gemini CLI's own names."""

    input: Count | None = None
    output: Count | None = None
    cached: Count | None = None
    thoughts: Count | None = None
    tool: Count | None = None

    def usage(self) -> Usage:
        """Return the counts under treetop's names."""
        return gemini_usage(
            prompt=self.input,
            tool_prompt=self.tool,
            cached=self.cached,
            candidates=self.output,
            thoughts=self.thoughts,
        )


class ToolCall(Struct, rename="camel"):
    """A tool call in a response. Once it has finished, `timestamp` is the end of its batch."""

    id: str
    name: str | None = None
    args: Raw = Raw()
    status: str | None = None
    timestamp: str | None = None
    agent_id: str | None = None
    result: Raw = Raw()
    result_display: Any = None

    @property
    def is_spawn(self) -> bool:
        """Whether it runs a subagent. Before 0.39, that tool is named after the subagent."""
        return self.name == "invoke_agent" or bool(self._display.get("isSubagentProgress"))

    @property
    def failure(self) -> str | None:
        """Why a finished call failed, if it did. A spawn's status says success in any case."""
        state = self._display.get("state")
        reason = str(self._display.get("terminateReason"))
        if "cancelled" in (self.status, state) or reason == "ABORTED":
            return "cancelled"
        if self.status == "success" and state != "error":
            return None
        return reason.lower() if reason in _SUBAGENT_FAILURES else "error"

    @property
    def _display(self) -> dict[str, Any]:
        return self.result_display if isinstance(self.result_display, dict) else {}


class Part(Struct):
    """A piece of a message's content."""

    text: str | None = None


class Message(Struct, rename="camel"):
    """A message of the type `user`, `gemini`, `error`, `warning` or `info`."""

    id: str | None = None
    type: str | None = None
    timestamp: str | None = None
    content: Raw = Raw()
    tokens: Tokens | None = None
    model: str | None = None
    """The model that was asked for. The one that answered is not logged."""
    tool_calls: list[ToolCall] | None = None

    def text(self) -> str:
        """Decode the content, which is a string, a part, or a list of either."""
        content = _decode_content(bytes(self.content) or b"null")
        parts = content if isinstance(content, list) else [content]
        texts = (part.text if isinstance(part, Part) else part for part in parts)
        return "".join(text for text in texts if text)


class Update(Struct):
    """The value of `$set`, in which some versions repeat the whole history."""

    messages: list[Message] | None = None
    summary: str | None = None
    """The session's title."""


class Record(Message):
    """A line: the header, a message or a `$set`. Before 0.39, a header with all the messages."""

    session_id: str | None = None
    start_time: str | None = None
    kind: str | None = None
    summary: str | None = None
    messages: list[Message] | None = None
    update: Update | None = field(default=None, name="$set")

    def all_messages(self) -> list[Message]:
        """Return the messages that the record holds, or else the record itself."""
        if self.messages:
            return self.messages
        if self.update and self.update.messages:
            return self.update.messages
        return [self]


class SpawnArguments(Struct):
    """The arguments of a tool that starts a subagent. Before 0.39, the task is `query`."""

    agent_name: str | None = None
    prompt: str | None = None
    query: str | None = None


decode_record = decoder(Record)
decode_spawn_arguments = decoder(SpawnArguments)
_decode_content = decoder(list[Part | str] | Part | str | None)  # type: ignore[arg-type]
