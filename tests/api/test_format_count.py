"""A count is written with its noun in one way everywhere."""

from treetop.api import format_count


def test_the_noun_agrees_with_the_count():
    texts = [format_count(count, "call") for count in (0, 1, 1200, None)]
    assert texts == ["0 calls", "1 call", "1,200 calls", "– calls"]


def test_an_irregular_plural_is_used_only_for_other_counts_than_one():
    assert [format_count(count, "miss", "misses") for count in (1, 2)] == ["1 miss", "2 misses"]
