"""Parses Gemini's Interactions API."""

import json

from msgspec import Struct, structs

from treetop.api import Count, Stop, Usage, decoder
from treetop.api.usage import gemini_usage
from treetop_plugins.capture.recording.protocols.base import CallParser, ToolCall
from treetop_plugins.capture.recording.protocols.gemini import billed_searches

# The statuses `queued` and `in_progress` are no stops, and `failed` is read as an error.
_STOPS: dict[str | None, Stop] = {
    "completed": "end",
    "requires_action": "end",
    "requires_continuation": "end",
    "idle": "end",
    "budget_exceeded": "end",
    "incomplete": "length",
    "cancelled": "cancelled",
}
_MODEL_STEPS = ("model_output", "function_call")
# Only the last few steps can answer the tool calls of the latest response.
_RECENT_STEPS = 3


class _Step(Struct):
    """A step of input or output, such as a message, a thought or a tool call, or a delta of one."""

    type: str | None = None
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: object = None
    content: object = None
    text: str | None = None


class _Config(Struct):
    """The request's `generation_config`."""

    max_output_tokens: int | None = None
    thinking_level: str | None = None


class _Request(Struct):
    """The body of a request, which names either a model or one of Google's agents."""

    model: str | None = None
    agent: str | None = None
    background: bool | None = None
    generation_config: _Config | None = None
    previous_interaction_id: str | None = None
    input: list[_Step] | _Step | str | None = None

    @property
    def steps(self) -> list[_Step]:
        if isinstance(self.input, list):
            return self.input
        if isinstance(self.input, _Step):
            return [self.input]
        return [_Step(text=self.input)]


class _ModalityTokens(Struct):
    """The tokens of one kind, such as `audio`."""

    modality: str | None = None
    tokens: Count = 0


class _GroundingCount(Struct):
    """How often the model used one of Google's own tools."""

    type: str | None = None
    count: Count = 0


class _Counts(Struct):
    """An interaction's `usage`. It has the counts of generateContent, under other names."""

    total_input_tokens: Count | None = None
    total_tool_use_tokens: Count | None = None
    total_cached_tokens: Count | None = None
    total_output_tokens: Count | None = None
    total_thought_tokens: Count | None = None
    input_tokens_by_modality: list[_ModalityTokens] | None = None
    output_tokens_by_modality: list[_ModalityTokens] | None = None
    grounding_tool_count: list[_GroundingCount] | None = None

    def usage(self, model: str) -> Usage:
        totals = gemini_usage(
            prompt=self.total_input_tokens,
            tool_prompt=self.total_tool_use_tokens,
            cached=self.total_cached_tokens or 0,
            candidates=self.total_output_tokens,
            thoughts=self.total_thought_tokens or 0,
        )
        inputs = {each.modality: each.tokens for each in self.input_tokens_by_modality or ()}
        outputs = {each.modality: each.tokens for each in self.output_tokens_by_modality or ()}
        tool_uses = {each.type: each.count for each in self.grounding_tool_count or ()}
        return Usage.fitted(
            input=totals.input,
            cache_read=totals.cache_read,
            cache_write=0,
            output=totals.output,
            reasoning=totals.reasoning,
            searches=billed_searches(model, tool_uses.get("google_search", 0)),
            audio_input=inputs.get("audio"),
            audio_output=outputs.get("audio"),
            image_output=outputs.get("image"),
        )


class _Interaction(Struct):
    """The response, which a stream gives at its start and at its end."""

    id: str | None = None
    model: str | None = None
    status: str | None = None
    service_tier: str | None = None
    steps: list[_Step] | None = None
    usage: _Counts | None = None
    errors: list[object] | None = None


class _DeltaMetadata(Struct):
    """The counts so far, which can come with a delta."""

    total_usage: _Counts | None = None


class _Event(_Interaction):
    """An event of a stream. It extends the interaction, which is what an unstreamed body holds."""

    event_type: str | None = None
    interaction: _Interaction | None = None
    index: int | None = None
    step: _Step | None = None
    delta: _Step | None = None
    metadata: _DeltaMetadata | None = None
    error: object = None


_decode_request = decoder(_Request)
_decode_event = decoder(_Event)


class InteractionsParser(CallParser):
    """Parses one Interactions call."""

    announces_reasoning = False

    def read_request(self, body: bytes) -> None:
        request = _decode_request(body)
        config = request.generation_config or _Config()
        summary = self.request
        summary.model = request.model or request.agent
        summary.background = bool(request.background)
        summary.effort = config.thinking_level
        summary.set_cap(config.max_output_tokens)
        for step in request.steps:
            role = "model" if step.type in _MODEL_STEPS else "user"
            summary.add_message(role, step.content or step.text)
        answered = [step.call_id for step in request.steps[-_RECENT_STEPS:]]
        summary.refers_to = tuple(filter(None, [request.previous_interaction_id, *answered]))

    def read_response(self, document: bytes) -> None:
        event = _decode_event(document)
        if event.error or event.event_type == "error":
            self._set_error(event.error)
            return
        if step := event.step or event.delta:
            self._read_step(event.index, step)
        if event.metadata is not None and event.metadata.total_usage is not None:
            self._read_counts(event.metadata.total_usage)
        if event.event_type == "interaction.cancelled":
            self.stop = "cancelled"
        self._read_state(event.interaction or event)

    def _read_state(self, interaction: _Interaction) -> None:
        self._set_identity(interaction.id, interaction.model)
        self.service_tier = interaction.service_tier or self.service_tier
        self.stop = _STOPS.get(interaction.status, self.stop)
        if interaction.status == "budget_exceeded":
            self.failure = interaction.status
        if interaction.status == "failed":
            self._set_error(interaction.errors[0] if interaction.errors else None)
        if interaction.steps:
            self._read_whole_steps(interaction.steps)
        if interaction.usage is not None:
            self._read_counts(interaction.usage)

    def _read_whole_steps(self, steps: list[_Step]) -> None:
        """The steps can include the history, whose tool calls have their results already."""
        answered = {step.call_id for step in steps if step.call_id}
        self.tools.clear()
        for index, step in enumerate(steps):
            if step.type == "function_call" and step.id not in answered:
                self.tools[index] = ToolCall(step.id, step.name)
                self.tools[index].add_arguments(_arguments(step))

    def _read_step(self, index: int | None, step: _Step) -> None:
        if step.type == "thought":
            self.hides_reasoning = True
        elif step.type == "function_call":
            self.tools[index] = ToolCall(step.id, step.name)
        arguments = _arguments(step)
        if index in self.tools:
            self.tools[index].add_arguments(arguments)
        self.text.add(step.text or arguments)

    def _read_counts(self, counts: _Counts) -> None:
        if not counts.total_input_tokens:
            return  # Nothing has been counted yet.
        usage = counts.usage(self.model_name)
        if self.stop is None and not usage.output:
            usage = structs.replace(usage, output=None, reasoning=None)
        self._set_usage(usage)


def _arguments(step: _Step) -> str:
    """Return a tool's arguments: a piece of them from a stream, or else all of them."""
    if isinstance(step.arguments, str):
        return step.arguments
    return json.dumps(step.arguments, sort_keys=True) if step.arguments else ""
