"""Parses OpenAI's Responses API."""

from msgspec import Struct

from treetop.api import decoder, signature_class
from treetop.api.usage import OpenAIUsage, responses_failure, responses_stop
from treetop_plugins.capture.recording.protocols.base import CallParser, ToolCall

_REASONING_DELTA = "response.reasoning_text.delta"
_OUTPUT_DELTAS = {
    _REASONING_DELTA,
    "response.output_text.delta",
    "response.refusal.delta",
    "response.function_call_arguments.delta",
    "response.custom_tool_call_input.delta",
    "response.code_interpreter_call_code.delta",
}
# The client runs these tools. OpenAI runs the others, within the response.
_CLIENT_TOOLS = (
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "computer_call",
)
# Only the last few items can answer the tool calls of the latest response.
_RECENT_ITEMS = 3


class _Item(Struct):
    """An item of input or output, such as a message, a tool call or a piece of reasoning."""

    type: str | None = None
    id: str | None = None
    role: str | None = None
    content: object = None
    call_id: str | None = None
    name: str | None = None
    arguments: object = None
    input: object = None
    action: object = None
    encrypted_content: str | None = None


class _Reasoning(Struct):
    """The request's `reasoning` object."""

    effort: str | None = None


class _Request(Struct):
    """The body of a request."""

    model: str | None = None
    max_output_tokens: int | None = None
    reasoning: _Reasoning | None = None
    previous_response_id: str | None = None
    background: bool | None = None
    input: list[_Item] | str | None = None


class _IncompleteDetails(Struct):
    """Why a response is incomplete."""

    reason: str | None = None


class _Response(Struct):
    """The response, which a stream repeats whenever its status changes."""

    id: str | None = None
    model: str | None = None
    status: str | None = None
    service_tier: str | None = None
    incomplete_details: _IncompleteDetails | None = None
    output: list[_Item] | None = None
    usage: OpenAIUsage | None = None
    error: object = None


class _Event(_Response):
    """An event of a stream. It extends the response, which is what an unstreamed body holds."""

    type: str | None = None
    delta: object = None
    item: _Item | None = None
    response: _Response | None = None
    code: str | int | None = None


_decode_request = decoder(_Request)
_decode_event = decoder(_Event)


class ResponsesParser(CallParser):
    """Parses one Responses call. It also owns the ids of web searches, which a stream repeats."""

    def __init__(self, model_in_path: str | None = None) -> None:
        super().__init__(model_in_path)
        self._search_ids: set[str | None] = set()

    def read_request(self, body: bytes) -> None:
        request = _decode_request(body)
        summary = self.request
        summary.model = request.model
        summary.background = bool(request.background)
        summary.set_cap(request.max_output_tokens)
        if request.reasoning is not None:
            summary.effort = request.reasoning.effort
        items = request.input if isinstance(request.input, list) else [_Item(content=request.input)]
        for item in items:
            role = "assistant" if item.type in _CLIENT_TOOLS else item.role
            summary.add_message(role, item.content)
        ids = [request.previous_response_id, *(item.call_id for item in items[-_RECENT_ITEMS:])]
        summary.refers_to = tuple(filter(None, ids))

    def read_response(self, document: bytes) -> None:
        event = _decode_event(document)
        if event.type in _OUTPUT_DELTAS:
            self._read_delta(event)
        elif event.type == "response.output_item.added":
            self._begin_item(event.item or _Item())
        elif event.type == "response.output_item.done":
            self._read_item(event.item or _Item())
        elif event.type == "error":
            self._set_error(event.error or {"code": event.code})
        elif event.response is not None:
            self._read_state(event.response)
        elif event.type is None:
            self._read_state(event)

    def _read_delta(self, event: _Event) -> None:
        if not isinstance(event.delta, str):
            return
        self.text.add(event.delta)
        if event.type == _REASONING_DELTA:
            self.shows_reasoning = True
            self.hides_reasoning = False

    def _begin_item(self, item: _Item) -> None:
        # Reasoning is taken to be hidden until its text streams.
        if item.type == "reasoning" and not self.shows_reasoning:
            self.hides_reasoning = True

    def _read_item(self, item: _Item) -> None:
        if item.type in _CLIENT_TOOLS:
            tool = ToolCall(id=item.call_id or item.id, name=item.name or item.type)
            tool.add_arguments(str(item.arguments or item.input or item.action))
            self.tools[tool.id] = tool
        elif item.type == "web_search_call":
            self._read_web_action(item)
        elif item.type == "reasoning" and item.encrypted_content:
            self.signature_class = signature_class("encrypted_content", item.encrypted_content)

    def _read_web_action(self, item: _Item) -> None:
        # Opening a page and finding text in it are free. Older responses name no action.
        action = item.action.get("type") if isinstance(item.action, dict) else "search"
        if action == "search":
            self._search_ids.add(item.id)
        else:
            self._search_ids.discard(item.id)

    def _read_state(self, response: _Response) -> None:
        self._set_identity(response.id, response.model)
        self.service_tier = response.service_tier or self.service_tier
        for item in response.output or ():
            self._read_item(item)
        if response.usage is not None:
            self._set_usage(response.usage.usage(searches=len(self._search_ids) or None))
            self.cost_usd = response.usage.dollars()
        self._read_status(response)

    def _read_status(self, response: _Response) -> None:
        details = response.incomplete_details or _IncompleteDetails()
        stop = responses_stop(response.status, details.reason)
        if response.error or stop == "error":
            self._set_error(response.error)
        elif stop is not None:
            self.stop = stop
            self.failure = responses_failure(details.reason)
