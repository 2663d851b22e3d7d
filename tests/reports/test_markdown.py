"""Text from logs stays text in Markdown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from treetop.reports import markdown

PARSER = MarkdownIt("gfm-like")
PIECES = [*"\\`*_[]()<>|~&$#@!-+=.:1a ", "www.a.org", "http://a.org", "&amp;", "<b>", "\n"]


def shown_text(inline):
    assert {child.type for child in inline.children} <= {"text", "code_inline"}
    return "".join(child.content for child in inline.children)


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join).filter(str.strip))
def test_any_text_is_shown_as_it_is_in_a_paragraph_and_in_a_cell(text):
    expected = " ".join(text.split())
    opening, paragraph, _ = PARSER.parse(markdown.escape(text))
    assert opening.type == "paragraph_open"
    assert shown_text(paragraph) == expected
    table = markdown.table(["A", "B"], [[markdown.escape(text), "1"]])
    shown = [shown_text(token) for token in PARSER.parse(table) if token.type == "inline"]
    assert shown == ["A", "B", expected, "1"]


@pytest.mark.parametrize("word", ["@octocat", "#123", "a/b#1", "GH-7", ":tada:", "72d8c4f"])
def test_what_github_would_link_is_a_code_span(word):
    assert markdown.escape(f"see {word}") == f"see `{word}`"


def test_ordinary_text_stays_readable():
    text = "read_file cost ≥$1.20 (12%) at 14:05:09 on 2026-11-30"
    assert markdown.escape(text) == text
