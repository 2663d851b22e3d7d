"""OpenAI Responses."""

from msgspec import Struct

from treetop.api import decoder, signature_class
from treetop_plugins.capture.tap.protocols.openai_usage import Counts
from treetop_plugins.capture.tap.protocols.reply import Reply, ToolCall

_RAW_REASONING = "response.reasoning_text.delta"
_OUTPUT = {
    _RAW_REASONING,
    "response.output_text.delta",
    "response.refusal.delta",
    "response.function_call_arguments.delta",
    "response.custom_tool_call_input.delta",
    "response.code_interpreter_call_code.delta",
}
_CLIENT_TOOLS = (
    *("function_call", "custom_tool_call", "local_shell_call"),
    *("shell_call", "apply_patch_call", "computer_call"),
)


class _Item(Struct):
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
    effort: str | None = None


class _Request(Struct):
    model: str | None = None
    max_output_tokens: int | None = None
    reasoning: _Reasoning | None = None
    previous_response_id: str | None = None
    input: list[_Item] | str | None = None


class _Incomplete(Struct):
    reason: str | None = None


class _Response(Struct):
    id: str | None = None
    model: str | None = None
    status: str | None = None
    service_tier: str | None = None
    incomplete_details: _Incomplete | None = None
    output: list[_Item] | None = None
    usage: Counts | None = None
    error: object = None


class _Event(_Response):
    """An unstreamed body is the response itself."""

    type: str | None = None
    delta: object = None
    item: _Item | None = None
    response: _Response | None = None
    code: str | int | None = None


_decode_request, _decode_event = decoder(_Request), decoder(_Event)


class Responses(Reply):
    def __init__(self, model_in_path: str | None = None) -> None:
        super().__init__(model_in_path)
        self._searches: set[str | None] = set()

    def read_request(self, body: bytes) -> None:
        request, asked = _decode_request(body), self.asked
        asked.model, asked.cap = request.model, request.max_output_tokens
        asked.effort = request.reasoning.effort if request.reasoning else None
        items = request.input if isinstance(request.input, list) else [_Item(content=request.input)]
        asked.read_history(
            ("assistant" if each.type in _CLIENT_TOOLS else each.role, each.content)
            for each in items
        )
        asked.refers_to = tuple(
            filter(None, (request.previous_response_id, *(each.call_id for each in items[-3:])))
        )

    def read(self, document: bytes) -> None:
        event = _decode_event(document)
        if event.type in _OUTPUT and isinstance(event.delta, str):
            self.text.add(event.delta)
            if event.type == _RAW_REASONING:
                self.shows_reasoning, self.hides_reasoning = True, False
        elif (
            event.type == "response.output_item.added"
            and event.item
            and event.item.type == "reasoning"
        ):
            self.hides_reasoning = not self.shows_reasoning
        elif event.type == "response.output_item.done" and event.item:
            self._read_item(event.item)
        elif event.type == "error":
            self.fail(event.error or {"code": event.code})
        elif event.response is not None or event.type is None:
            self._read_response(event.response or event)

    def _read_response(self, response: _Response) -> None:
        self.id, self.model = self.id or response.id, response.model or self.model
        self.service_tier = response.service_tier or self.service_tier
        for item in response.output or ():
            self._read_item(item)
        if response.usage is not None:
            self.count(response.usage.usage(len(self._searches) or None))
            self.cost_usd = response.usage.dollars()
        reason = response.incomplete_details.reason if response.incomplete_details else None
        if response.error or response.status == "failed":
            self.fail(response.error)
        elif response.status in ("completed", "incomplete"):
            self.stop = "length" if reason == "max_output_tokens" else "end"

    def _read_item(self, item: _Item) -> None:
        if item.type in _CLIENT_TOOLS:
            tool = self.tools[item.call_id or item.id] = ToolCall(
                item.call_id or item.id, item.name or item.type
            )
            tool.add_arguments(str(item.arguments or item.input or item.action))
        elif item.type == "web_search_call":
            self._searches.add(item.id)
        elif item.type == "reasoning" and item.encrypted_content:
            self.signature_class = signature_class("encrypted_content", item.encrypted_content)
