"""Writes an explanation as lines of text, for a terminal or the screen."""

from treetop.api import format_count, format_percent
from treetop.reports import cells
from treetop.reports.costs import cost_lines
from treetop.reports.explain.cases import named
from treetop.reports.explain.findings import Explanation, Finding
from treetop.reports.lines import Line, spread, wrapped

NOTHING_STANDS_OUT = "Nothing stands out."
_INDENT = "   "
# Prose is hard to read in longer lines.
_WIDEST = 100


def explanation_lines(explanation: Explanation, width: int) -> list[Line]:
    """Return the total, its causes, the findings and the notes."""
    width = min(width, _WIDEST)
    lines = wrapped(headline(explanation), width, "bold")
    if explanation.totals.cost_usd:
        lines += [[], *cost_lines(explanation.totals, width)]
    for number, finding in enumerate(explanation.findings, start=1):
        lines += [[], *_finding_lines(number, finding, explanation, width)]
    if not explanation.findings:
        lines += [[], *wrapped(NOTHING_STANDS_OUT, width)]
    if notes := all_notes(explanation):
        lines.append([])
        for note in notes:
            lines += wrapped(note, width, "dim")
    return lines


def headline(explanation: Explanation) -> str:
    """Say in one sentence what was spent, by whom and when."""
    totals = explanation.totals
    trees = explanation.trees
    who = named(trees[0].label) if len(trees) == 1 else format_count(len(trees), "run")
    cost = "an unknown amount" if totals.cost_usd is None else cells.dollars(totals)[0][0]
    responses = totals.calls or totals.counted_calls
    mark = "≥" if totals.uncounted_sums else ""
    calls = f" in {mark}{format_count(responses, 'call')}" if responses else ""
    return f"{who} cost {cost}{calls} ({explanation.period})."


def share_of_total(finding: Finding, explanation: Explanation) -> str:
    """Return a finding's share of the total, such as `12%`, or nothing if that is unknown."""
    total_usd = explanation.totals.cost_usd
    if finding.usd is None or not total_usd:
        return ""
    share = finding.usd / total_usd
    return "<1%" if share < 0.01 else format_percent(share)


def all_notes(explanation: Explanation) -> list[str]:
    """Return the explanation's notes, and the meaning of the marks that it uses."""
    marks = {finding.mark for finding in explanation.findings}
    marks.add(explanation.totals.mark("cost_usd"))
    meanings = {"~": "~ marks an estimate.", "≥": "≥ marks a lower bound."}
    legend = " ".join(meaning for mark, meaning in meanings.items() if mark in marks)
    return [*explanation.notes, legend] if legend else list(explanation.notes)


def _finding_lines(
    number: int, finding: Finding, explanation: Explanation, width: int
) -> list[Line]:
    title: Line = [(f"{number}. ", "dim"), (finding.title, "bold")]
    share = share_of_total(finding, explanation)
    amount: Line = [(finding.amount, "cost bold"), (share.rjust(5), "dim")]
    inner_width = width - len(_INDENT)
    body = [
        *wrapped(finding.message, inner_width),
        *wrapped(finding.overlap_note, inner_width, "dim"),
        *wrapped(f"Next: {finding.next_step}", inner_width, "accent"),
    ]
    return [spread(title, amount, width), *([(_INDENT, ""), *line] for line in body)]
