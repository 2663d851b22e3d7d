"""The `odd_one_out` alert: something else seems to serve one worker than serves its siblings.

The shape of an id or a signature points to a serving stack, and proves nothing about the model.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from treetop.api import AgentView, Alert, canonical_model
from treetop.api.analysis import by_role, model_asked_for, ran_beside
from treetop_plugins.alerts.diagnosis.vendor_ids import issuer_of

_SIGNERS = {
    "openai": "OpenAI's",
    "meta": "Meta's",
    "anthropic": "Anthropic's",
    "google": "Google's",
}
_RECENT_ITEMS = 8
_LEAST_SIBLINGS = 3

Traits = frozenset[str]


def _models(worker: AgentView) -> Traits:
    return frozenset(map(canonical_model, worker.own.models))


def _id_issuers(worker: AgentView) -> Traits:
    issuers = (issuer_of(tool.vendor_id) for tool in worker.tools[-_RECENT_ITEMS:])
    return frozenset(filter(None, issuers))


def _signers(worker: AgentView) -> Traits:
    classes = (call.event.signature_class for call in worker.calls[-_RECENT_ITEMS:])
    return frozenset(_SIGNERS[name] for name in classes if name in _SIGNERS)


class _Evidence(NamedTuple):
    """One way in which workers can differ, and the sentence that says so."""

    traits_of: Callable[[AgentView], Traits]
    sentence: str
    is_inferred: bool


_EVIDENCE = (
    _Evidence(_models, "it ran on {odd} and its siblings on {usual}", is_inferred=False),
    _Evidence(
        _id_issuers,
        "its ids look like {odd}; its siblings' look like {usual}",
        is_inferred=True,
    ),
    _Evidence(
        _signers,
        "its reasoning signatures look like {odd}; its siblings' look like {usual}",
        is_inferred=True,
    ),
)


class _Finding(NamedTuple):
    """One way in which a worker differs from its siblings."""

    sentence: str
    is_inferred: bool


def find_odd_ones(workers: Sequence[AgentView]) -> Iterator[Alert]:
    """Compare the workers that have the same role."""
    # An orchestrator may well run on a dearer model than the workers beside it.
    for siblings in by_role(worker for worker in workers if not worker.children):
        if len(siblings) >= _LEAST_SIBLINGS:
            yield from _compare_alike(siblings)


def _compare_alike(siblings: list[AgentView]) -> Iterator[Alert]:
    findings: defaultdict[AgentView, list[_Finding]] = defaultdict(list)
    for evidence in _EVIDENCE:
        for worker, finding in _outliers(siblings, evidence):
            findings[worker].append(finding)
    for worker, found in findings.items():
        # A worker that ran at another time did another job.
        if len(ran_beside(worker, siblings)) < _LEAST_SIBLINGS - 1:
            continue
        if _differs_on_purpose(worker, siblings):
            continue
        sentences = ". Also, ".join(finding.sentence for finding in found)
        yield Alert(
            kind="odd_one_out",
            agent=worker.id,
            at=worker.calls[0].time,
            basis="estimated" if all(finding.is_inferred for finding in found) else "reported",
            message=f"{worker.label} is the odd one out: {sentences}. Check how it is routed.",
        )


def _outliers(
    siblings: list[AgentView], evidence: _Evidence
) -> Iterator[tuple[AgentView, _Finding]]:
    """Find the one worker, or the one in ten, that has a trait which all the others lack."""
    traits = {worker: evidence.traits_of(worker) for worker in siblings}
    counts = Counter(filter(None, traits.values()))
    if not counts:
        return
    usual, usual_count = counts.most_common(1)[0]
    most_outliers = max(1, counts.total() // 10)
    if usual_count < 2 or counts.total() - usual_count > most_outliers:
        return
    for worker, own in traits.items():
        if odd := own - usual:
            sentence = evidence.sentence.format(odd=_listed(odd), usual=_listed(usual))
            yield worker, _Finding(sentence, evidence.is_inferred)


def _listed(traits: Traits) -> str:
    return " and ".join(sorted(traits))


def _differs_on_purpose(worker: AgentView, siblings: list[AgentView]) -> bool:
    """Say whether it asked for a model of its own, and is not one of a numbered series."""
    if worker.calls[-1].event.requested_model is None:
        return False
    others = [sibling for sibling in siblings if sibling is not worker]
    if model_asked_for(worker) in map(model_asked_for, others):
        return False
    series = _without_numbers(worker.label)
    return any(_without_numbers(other.label) != series for other in others)


def _without_numbers(label: str) -> str:
    return re.sub(r"\d+", "", label)
