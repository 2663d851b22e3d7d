"""The fields of TAKT's files that treetop reads. Times are RFC 3339 text."""

from typing import Any

from msgspec import Struct

from treetop.api import Count, decoder
from treetop.api.usage import AnthropicCounts


class Meta(Struct, rename="camel"):
    """A run's `meta.json`, which TAKT replaces at each phase."""

    workflow: str | None = None
    status: str | None = None
    start_time: str | None = None
    end_time: str | None = None
    iterations: Count | None = None


class Frame(Struct):
    """A step that encloses another: a parallel parent, or the caller of a sub-workflow."""

    step: str
    kind: str | None = None


class RecordType(Struct):
    """A line of the session log, decoded only far enough to tell whether its type is known."""

    type: str = ""


class _CodexOptions(Struct, rename="camel"):
    """What a step asks of Codex."""

    reasoning_effort: str | None = None


class _ProviderOptions(Struct):
    """A step's options, by the program that runs it."""

    codex: _CodexOptions | None = None


class Record(RecordType, rename="camel"):
    """A line of the session log. It has steps, phases and prompts, but no tokens."""

    timestamp: str | None = None
    start_time: str | None = None
    end_time: str | None = None
    workflow: str | None = None
    workflow_name: str | None = None
    step: str | None = None
    stack: list[Frame] = []
    iteration: int | None = None
    phase: int | None = None
    phase_execution_id: str | None = None
    status: str | None = None
    reason: str | None = None
    system_prompt: str | None = None
    user_instruction: str | None = None
    instruction: str | None = None
    provider_options: _ProviderOptions | None = None

    @property
    def effort(self) -> str | None:
        """The reasoning effort that the step asks Codex for."""
        options = self.provider_options
        return options.codex.reasoning_effort if options and options.codex else None


class ProviderEvent(Struct):
    """A line of `-provider-events.jsonl`. Its `session_id` is Codex's or Claude Code's."""

    event_type: str = ""
    provider: str | None = None
    timestamp: str | None = None
    step: str | None = None
    session_id: str | None = None
    call_id: str | None = None


class Counts(AnthropicCounts):
    """A usage record's counts. For Claude they are Anthropic's, and Codex has one more field."""

    cached_input_tokens: Count | None = None


class UsageRecord(Struct):
    """A line of either usage file. Only the phase file has the persona, tags and phase."""

    step: str
    timestamp: str
    provider: str | None = None
    provider_model: str | None = None
    persona: str | None = None
    tags: tuple[str, ...] = ()
    phase_name: str | None = None
    phase_execution_id: str | None = None
    usage: Counts | None = None


class _TeamLeader(Struct, rename="camel"):
    """The settings of a step that splits its work among a team."""

    part_tags: tuple[str, ...] = ()


class StepDefinition(Struct, rename="camel"):
    """A step as the workflow defines it."""

    name: str = ""
    persona: str | None = None
    tags: tuple[str, ...] = ()
    parallel: Any = None
    team_leader: _TeamLeader | None = None
    part_tags: tuple[str, ...] = ()

    @property
    def tags_of_parts(self) -> tuple[str, ...]:
        """The tags that a team leader gives to the parts of its team."""
        team_tags = self.team_leader.part_tags if self.team_leader else ()
        return self.part_tags or team_tags or self.tags


class Workflow(Struct):
    """The definition of a workflow or a sub-workflow."""

    name: str | None = None
    steps: list[StepDefinition] = []


class BundleObject(Struct):
    """A file in `workflow-bundle/objects`."""

    config: Workflow | None = None


decode_meta = decoder(Meta)
decode_record_type = decoder(RecordType)
decode_record = decoder(Record)
decode_provider_event = decoder(ProviderEvent)
decode_usage = decoder(UsageRecord)
decode_bundle_object = decoder(BundleObject)
