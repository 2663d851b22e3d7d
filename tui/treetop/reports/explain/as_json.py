"""Writes an explanation as JSON."""

from treetop.reports.explain.findings import Explanation, Finding
from treetop.reports.figures_json import Json, cost_split_json, rounded
from treetop.reports.scope import Scope
from treetop.reports.snapshot import SCHEMA

_BASES = {"": "exact", "~": "estimated", "≥": "lower_bound"}


def explanation_json(explanation: Explanation, scope: Scope) -> Json:
    """Return the findings, dearest first, with the total that they explain."""
    totals = explanation.totals
    is_priced = totals.cost_usd is not None
    return {
        "schema": SCHEMA,
        "period": scope.json(),
        "runs": len(explanation.trees),
        "totals": {
            "calls": totals.calls,
            "cost_usd": rounded(totals.cost_usd),
            "basis": _BASES[totals.mark("cost_usd")] if is_priced else None,
            "cost_split_usd": cost_split_json(totals) if is_priced else None,
            "unpriced_calls": totals.unpriced,
        },
        "findings": [_finding_json(finding) for finding in explanation.findings],
        "notes": list(explanation.notes),
    }


def _finding_json(finding: Finding) -> Json:
    sentences = (
        f"{finding.title}, {finding.amount}: {finding.message}",
        finding.overlap_note,
        finding.next_step,
    )
    return {
        "kind": finding.kind,
        "agent": finding.agent,
        "usd": rounded(finding.usd),
        "message": " ".join(filter(None, sentences)),
        "meaning": finding.meaning,
        "basis": None if finding.usd is None else _BASES[finding.mark],
        "tree": finding.tree,
        "cases": finding.cases,
        "evidence": finding.message,
        "next_step": finding.next_step,
        "overlaps": list(finding.overlaps),
    }
