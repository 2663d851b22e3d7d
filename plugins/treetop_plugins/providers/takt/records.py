"""The fields of TAKT's files that treetop reads."""

from typing import Any

from msgspec import Struct

from treetop.api import Count, decoder


class Meta(Struct, rename="camel"):
    workflow: str | None = None
    status: str | None = None
    start_time: str | None = None
    end_time: str | None = None
    iterations: Count | None = None


class Frame(Struct):
    step: str
    kind: str | None = None


class Kind(Struct):
    type: str = ""


class _CodexOptions(Struct, rename="camel"):
    reasoning_effort: str | None = None


class _ProviderOptions(Struct):
    codex: _CodexOptions | None = None


class Record(Kind, rename="camel"):
    """A line of the session log."""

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
    system_prompt: str | None = None
    user_instruction: str | None = None
    instruction: str | None = None
    provider_options: _ProviderOptions | None = None


class ProviderEvent(Struct):
    event_type: str = ""
    timestamp: str | None = None
    step: str | None = None
    session_id: str | None = None


class Counts(Struct):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None


class UsageRecord(Struct):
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
    part_tags: tuple[str, ...] = ()


class Step(Struct, rename="camel"):
    name: str = ""
    tags: tuple[str, ...] = ()
    parallel: Any = None
    team_leader: _TeamLeader | None = None
    part_tags: tuple[str, ...] = ()


class Workflow(Struct):
    name: str | None = None
    steps: list[Step] = []


class BundleObject(Struct):
    config: Workflow | None = None


decode_meta, decode_kind, decode_record = decoder(Meta), decoder(Kind), decoder(Record)
decode_provider_event, decode_usage = decoder(ProviderEvent), decoder(UsageRecord)
decode_bundle_object = decoder(BundleObject)
