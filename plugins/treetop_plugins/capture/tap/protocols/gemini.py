"""Gemini's generateContent, on the Developer API and on Vertex AI."""

import json

from msgspec import Struct

from treetop.api import Count, Usage, decoder, signature_class
from treetop_plugins.capture.tap.protocols.reply import Reply, ToolCall


class _Camel(Struct, rename="camel"):
    pass


class _Function(_Camel):
    id: str | None = None
    name: str | None = None
    args: object = None


class _Part(_Camel):
    text: str | None = None
    thought: object = None
    thought_signature: str | None = None
    function_call: _Function | None = None
    function_response: _Function | None = None


class _Content(_Camel):
    role: str | None = None
    parts: list[_Part] | _Part | None = None

    @property
    def all_parts(self) -> list[_Part]:
        return [self.parts] if isinstance(self.parts, _Part) else self.parts or []


class _Thinking(_Camel):
    thinking_level: str | None = None


class _Config(_Camel):
    max_output_tokens: int | None = None
    candidate_count: int | None = None
    thinking_config: _Thinking | None = None


class _SnakeConfig(Struct):
    max_output_tokens: int | None = None


class _Request(Struct):
    contents: list[_Content] | _Content | None = None
    generationConfig: _Config | None = None
    generation_config: _SnakeConfig | None = None


class _Grounding(_Camel):
    web_search_queries: list[object] | None = None


class _Candidate(_Camel):
    content: _Content | None = None
    finish_reason: str | None = None
    grounding_metadata: _Grounding | None = None


class _Counts(_Camel):
    """Zeros are left out."""

    prompt_token_count: Count | None = None
    tool_use_prompt_token_count: Count = 0
    cached_content_token_count: Count = 0
    candidates_token_count: Count = 0
    thoughts_token_count: Count = 0


class _Chunk(_Camel):
    response_id: str | None = None
    model_version: str | None = None
    candidates: list[_Candidate] | None = None
    usage_metadata: _Counts | None = None
    error: object = None


_decode_request, _decode_chunk = decoder(_Request), decoder(_Chunk)


class GenerateContent(Reply):
    _searches: int | None = None

    def read_request(self, body: bytes) -> None:
        request, asked = _decode_request(body), self.asked
        config = request.generationConfig or _Config()
        asked.cap = (
            config.max_output_tokens
            or (request.generation_config or _SnakeConfig()).max_output_tokens
        )
        asked.choices = config.candidate_count or 1
        asked.effort = (
            (config.thinking_config or _Thinking()).thinking_level or ""
        ).lower() or None
        contents = (
            [request.contents] if isinstance(request.contents, _Content) else request.contents or []
        )
        asked.read_history(
            (each.role, "".join(part.text or "" for part in each.all_parts)) for each in contents
        )
        answers = (
            part.function_response for content in contents[-1:] for part in content.all_parts
        )
        asked.refers_to = tuple(answer.id for answer in answers if answer and answer.id)

    def read(self, document: bytes) -> None:
        chunk = _decode_chunk(document)
        self.id, self.model = self.id or chunk.response_id, chunk.model_version or self.model
        for candidate in chunk.candidates or ():
            self._read_candidate(candidate)
        if chunk.usage_metadata is not None and chunk.usage_metadata.prompt_token_count is not None:
            self._count(chunk.usage_metadata)
        if chunk.error:
            self.fail(chunk.error)

    def _read_candidate(self, candidate: _Candidate) -> None:
        for part in candidate.content.all_parts if candidate.content else ():
            if part.thought:
                self.hides_reasoning = True  # its text is a summary, of any length
            elif part.function_call is not None and part.function_call.name:
                tool = self.tools[len(self.tools)] = ToolCall(
                    part.function_call.id, part.function_call.name
                )
                arguments = json.dumps(part.function_call.args, sort_keys=True, ensure_ascii=False)
                tool.add_arguments(arguments)
                self.text.add(arguments)
            else:
                self.text.add(part.text or "")
            signer = signature_class("thoughtSignature", part.thought_signature or "")
            self.signature_class = self.signature_class or signer
        if candidate.grounding_metadata and candidate.grounding_metadata.web_search_queries:
            self._searches = len(candidate.grounding_metadata.web_search_queries)
        if candidate.finish_reason and self.stop != "length":
            self.stop = "length" if candidate.finish_reason == "MAX_TOKENS" else "end"

    def _count(self, counts: _Counts) -> None:
        output = counts.candidates_token_count + counts.thoughts_token_count
        if self.stop is None and self.usage is not None and output < (self.usage.output or 0):
            return  # a count that went missing on one chunk
        is_counted = output or self.stop
        usage = Usage.fitted(
            input=(counts.prompt_token_count or 0) + counts.tool_use_prompt_token_count,
            cache_read=counts.cached_content_token_count,
            cache_write=0,
            output=output if is_counted else None,
            reasoning=counts.thoughts_token_count if is_counted else None,
            searches=self._searches,
        )
        self.count(usage)
