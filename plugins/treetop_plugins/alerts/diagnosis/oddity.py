"""The worker that something else seems to serve. A shape points to a serving stack, and proves nothing."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache

from treetop.api import AgentView, Alert, canonical_model
from treetop_plugins.alerts.diagnosis.common import model_asked_for, workers

_B, _H = "[0-9A-Za-z]", "[0-9a-f]"
# Hex comes before base 62, which would match it too.
_ID_SHAPES = {
    "Meta's": f"call_{_H}{{12}}7{_H}{{19}}",
    "a compatible server's": f"call_{_H}{{24}}|call_{_B}{{8}}",
    "OpenAI's": f"call_(?=.*[A-Z]){_B}{{24}}|fc_{_H}{{48}}|fc_{_H}{{50}}",
    "Anthropic's": f"toolu_01{_B}{{22}}",
    "Bedrock's": f"toolu_bdrk_01{_B}{{22}}|tooluse_[0-9A-Za-z_-]{{22}}",
    "Vertex's": f"toolu_vrtx_01{_B}{{22}}",
    "Gemini's": f"tool_.+_{_B}{{20}}",
    "DeepSeek's": rf"call_\d\d_{_B}{{24}}",
    "Kimi's": r"functions\..+:\d+",
    "vLLM's": f"chatcmpl-tool-({_H}{{16}}|{_H}{{32}})",
    "Mistral's or Groq's": f"(?=.*\\d){_B}{{9}}",
}
_SIGNERS = {
    "openai": "OpenAI's",
    "meta": "Meta's",
    "anthropic": "Anthropic's",
    "google": "Google's",
}
_RECENT = 8

Traits = frozenset[str]


@lru_cache(maxsize=8192)
def id_shape(vendor_id: str) -> str | None:
    return next(
        (owner for owner, pattern in _ID_SHAPES.items() if re.fullmatch(pattern, vendor_id)), None
    )


def _models(agent: AgentView) -> Traits:
    return frozenset(map(canonical_model, agent.own.models))


def _id_shapes(agent: AgentView) -> Traits:
    return frozenset(filter(None, (id_shape(tool.vendor_id) for tool in agent.tools[-_RECENT:])))


def _signers(agent: AgentView) -> Traits:
    return frozenset(
        filter(
            None,
            (_SIGNERS.get(call.event.signature_class or "") for call in agent.calls[-_RECENT:]),
        )
    )


# What was seen is stated; what is inferred only "looks like".
_EVIDENCE: tuple[tuple[Callable[[AgentView], Traits], str], ...] = (
    (_models, "it ran on {odd} and its siblings on {usual}"),
    (_id_shapes, "its ids look like {odd}; its siblings' look like {usual}"),
    (_signers, "its reasoning signatures look like {odd}; its siblings' look like {usual}"),
)


def odd_one_out(parent: AgentView, now: float) -> Iterator[Alert]:
    alike: dict[tuple[str, ...], list[AgentView]] = {}
    for worker in workers(parent):
        if not worker.children:  # an orchestrator may well run on a dearer model
            alike.setdefault(worker.event.tags or (), []).append(worker)
    for siblings in (group for group in alike.values() if len(group) >= 3):
        findings: dict[AgentView, list[str]] = {}
        for traits_of, sentence in _EVIDENCE:
            for agent, odd, usual in _outliers(
                {agent: traits for agent in siblings if (traits := traits_of(agent))}
            ):
                findings.setdefault(agent, []).append(
                    sentence.format(
                        odd=" and ".join(sorted(odd)), usual=" and ".join(sorted(usual))
                    )
                )
        for agent, found in findings.items():
            if not _differs_on_purpose(agent, siblings):
                yield Alert(
                    kind="odd_one_out",
                    agent=agent.id,
                    at=agent.calls[0].time,
                    basis="reported" if found[0].startswith("it ran") else "estimated",
                    message=f"{agent.label} is the odd one out: {'. Also, '.join(found)}",
                )


def _outliers(traits: dict[AgentView, Traits]) -> Iterator[tuple[AgentView, Traits, Traits]]:
    """The one agent, or one in ten, that has what all the others lack."""
    for usual, count in Counter(traits.values()).most_common(1):
        if count >= 2 and len(traits) - count <= max(1, len(traits) // 10):
            yield from ((agent, own - usual, usual) for agent, own in traits.items() if own - usual)


def _differs_on_purpose(agent: AgentView, siblings: list[AgentView]) -> bool:
    """It asked for another model, and its label does not make it one of a numbered series."""
    others = [sibling for sibling in siblings if sibling is not agent]
    if agent.calls[-1].event.requested_model is None or model_asked_for(agent) in map(
        model_asked_for, others
    ):
        return False
    return any(
        re.sub(r"\d+", "", other.label) != re.sub(r"\d+", "", agent.label) for other in others
    )
