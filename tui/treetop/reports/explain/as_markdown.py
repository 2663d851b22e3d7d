"""Writes an explanation as Markdown, for a pull request or the summary of a CI job."""

from treetop.reports import markdown
from treetop.reports.explain.findings import Explanation, Finding
from treetop.reports.explain.text import NOTHING_STANDS_OUT, all_notes, headline, share_of_total
from treetop.reports.markdown import escape


def explanation_markdown(explanation: Explanation) -> str:
    """Return the total, a table of the findings, their evidence and the notes."""
    blocks = ["### Where the money went", escape(headline(explanation))]
    numbered = list(enumerate(explanation.findings, start=1))
    if numbered:
        rows = [_row(number, finding, explanation) for number, finding in numbered]
        blocks.append(markdown.table(("Finding", "Dollars", "Share"), rows))
        blocks += [_details(number, finding) for number, finding in numbered]
    else:
        blocks.append(NOTHING_STANDS_OUT)
    blocks += map(escape, all_notes(explanation))
    return "\n\n".join(blocks)


def _row(number: int, finding: Finding, explanation: Explanation) -> list[str]:
    share = share_of_total(finding, explanation)
    return [f"{number}. {finding.title}", escape(finding.amount), escape(share)]


def _details(number: int, finding: Finding) -> str:
    evidence = escape(f"{finding.message} {finding.overlap_note}")
    return f"**{number}. {finding.title}.** {evidence}\\\n**Next:** {escape(finding.next_step)}"
