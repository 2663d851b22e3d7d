"""Parses Gemini's generateContent, on the Developer API and on Vertex AI."""

import json

from msgspec import Struct, field, structs

from treetop.api import canonical_model, decoder, signature_class
from treetop.api.usage import GeminiUsage, gemini_failure, gemini_stop
from treetop_plugins.capture.recording.protocols.base import CallParser, ToolCall

_MODELS_THAT_BILL_SEARCH_BY_PROMPT = ("gemini-1.", "gemini-2.")


class _Function(Struct):
    """A tool call, or the answer to one."""

    id: str | None = None
    name: str | None = None
    args: object = None


class _Part(Struct, rename="camel"):
    """A piece of a message: text, a thought, a tool call or a tool's answer."""

    text: str | None = None
    thought: object = None
    thought_signature: str | None = None
    function_call: _Function | None = None
    function_response: _Function | None = None


class _Content(Struct):
    """A message. Gemini accepts a single part in place of a list of them."""

    role: str | None = None
    parts: list[_Part] | _Part | None = None

    @property
    def all_parts(self) -> list[_Part]:
        if isinstance(self.parts, _Part):
            return [self.parts]
        return self.parts or []


class _ThinkingConfig(Struct, rename="camel"):
    """The request's settings for reasoning."""

    thinking_level: str | None = None


class _Config(Struct, rename="camel"):
    """The request's `generationConfig`."""

    max_output_tokens: int | None = None
    candidate_count: int | None = None
    thinking_config: _ThinkingConfig | None = None


class _SnakeCaseConfig(Struct):
    """The request's `generation_config`, a spelling that Gemini accepts too."""

    max_output_tokens: int | None = None


class _Request(Struct):
    """The body of a request. Gemini accepts a single message in place of a list of them."""

    contents: list[_Content] | _Content | None = None
    config: _Config | None = field(default=None, name="generationConfig")
    snake_case_config: _SnakeCaseConfig | None = field(default=None, name="generation_config")

    @property
    def messages(self) -> list[_Content]:
        if isinstance(self.contents, _Content):
            return [self.contents]
        return self.contents or []


class _Grounding(Struct, rename="camel"):
    """What a candidate looked up on the web."""

    web_search_queries: list[object] | None = None


class _Candidate(Struct, rename="camel"):
    """One alternative response."""

    index: int = 0
    content: _Content | None = None
    finish_reason: str | None = None
    grounding_metadata: _Grounding | None = None


class _PromptFeedback(Struct, rename="camel"):
    """What Gemini's filters made of the prompt."""

    block_reason: str | None = None


class _Chunk(Struct, rename="camel"):
    """An event of a stream, or a whole unstreamed body."""

    response_id: str | None = None
    model_version: str | None = None
    candidates: list[_Candidate] | None = None
    prompt_feedback: _PromptFeedback | None = None
    usage_metadata: GeminiUsage | None = None
    error: object = None


_decode_request = decoder(_Request)
_decode_chunk = decoder(_Chunk)


class GeminiParser(CallParser):
    """Parses one generateContent call. It also owns hashes of its web search queries."""

    announces_reasoning = False

    def __init__(self, model_in_path: str | None = None) -> None:
        super().__init__(model_in_path)
        self._query_hashes: set[int] = set()

    def read_request(self, body: bytes) -> None:
        request = _decode_request(body)
        self._read_config(request)
        for message in request.messages:
            text = "".join(part.text or "" for part in message.all_parts)
            self.request.add_message(message.role, text)
        if request.messages:
            self.request.refers_to = _answered_tool_ids(request.messages[-1])

    def read_response(self, document: bytes) -> None:
        chunk = _decode_chunk(document)
        self._set_identity(chunk.response_id, chunk.model_version)
        for candidate in chunk.candidates or ():
            self._read_candidate(candidate)
        if chunk.prompt_feedback is not None and chunk.prompt_feedback.block_reason:
            self.stop = "end"
            self.failure = gemini_failure(None, chunk.prompt_feedback.block_reason)
        counts = chunk.usage_metadata
        if counts is not None:
            self.service_tier = counts.service_tier or self.service_tier
        # Vertex AI sends the object without any counts until the last chunk.
        if counts is not None and counts.prompt_token_count is not None:
            self._read_counts(counts)
        if chunk.error:
            self._set_error(chunk.error)

    def _read_config(self, request: _Request) -> None:
        config = request.config or _Config()
        snake_case_config = request.snake_case_config or _SnakeCaseConfig()
        self.request.set_cap(config.max_output_tokens or snake_case_config.max_output_tokens)
        self.request.choices = config.candidate_count or 1
        if config.thinking_config and config.thinking_config.thinking_level:
            self.request.effort = config.thinking_config.thinking_level.lower()

    def _read_candidate(self, candidate: _Candidate) -> None:
        if candidate.content is not None:
            for part in candidate.content.all_parts:
                self._read_part(part)
        grounding = candidate.grounding_metadata
        if grounding is not None and grounding.web_search_queries:
            self._query_hashes.update(hash(str(query)) for query in grounding.web_search_queries)
        reason = candidate.finish_reason
        self._set_choice_stop(candidate.index, gemini_stop(reason), gemini_failure(reason))

    def _read_part(self, part: _Part) -> None:
        if part.thought:
            # Its text is a summary, whose length says nothing about the reasoning's.
            self.hides_reasoning = True
        elif part.function_call is not None and part.function_call.name:
            self._read_tool_call(part.function_call)
        else:
            self.text.add(part.text or "")
        if part.thought_signature and self.signature_class is None:
            self.signature_class = signature_class("thoughtSignature", part.thought_signature)

    def _read_tool_call(self, function: _Function) -> None:
        arguments = json.dumps(function.args, sort_keys=True, ensure_ascii=False)
        tool = ToolCall(function.id, function.name)
        tool.add_arguments(arguments)
        self.tools[len(self.tools)] = tool
        self.text.add(arguments)

    def _read_counts(self, counts: GeminiUsage) -> None:
        usage = counts.usage(billed_searches(self.model_name, len(self._query_hashes)))
        output = usage.output or 0
        if self.stop is None:
            if output < self.counted_output:
                return  # This chunk lacks a count that an earlier one had.
            if output == 0:
                # In mid-stream, a zero only means that the output has not been counted yet.
                usage = structs.replace(usage, output=None, reasoning=None)
        self._set_usage(usage)


def billed_searches(model: str, queries: int) -> int | None:
    """Return the searches that Google bills for, or None if the model made none.

    From Gemini 3 on it bills each query. For earlier models it bills once for the prompt.
    """
    if not queries:
        return None
    if canonical_model(model).startswith(_MODELS_THAT_BILL_SEARCH_BY_PROMPT):
        return 1
    return queries


def _answered_tool_ids(message: _Content) -> tuple[str, ...]:
    answers = [part.function_response for part in message.all_parts]
    return tuple(answer.id for answer in answers if answer and answer.id)
