"""Tells apart the logs of programs that look alike, so that both providers go by one rule."""

import re

# Qwen Code borrows Claude Code's keys, but its messages have `parts` in place of `content`.
_QWEN_KEYS = re.compile(
    rb'"message"\s*:\s*\{\s*(?:"role"\s*:\s*"(?:user|model)"\s*,\s*)?"parts"|"systemPayload"\s*:'
)


def is_qwen_transcript(start: bytes) -> bool:
    """Whether a file that begins with these bytes is a transcript of Qwen Code."""
    # Later lines hold the arguments of tools, which can have any keys.
    first_line = start.lstrip().partition(b"\n")[0]
    return b'"parentUuid"' in first_line and _QWEN_KEYS.search(first_line) is not None


def may_be_qwen_transcript(start: bytes) -> bool:
    """Whether it is one, or has only a part of its first line so far and begins as they do."""
    is_too_early = b"\n" not in start and b'"content"' not in start
    return (is_too_early and start.startswith(b'{"uuid"')) or is_qwen_transcript(start)
