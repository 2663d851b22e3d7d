"""Names the endpoints whose requests pass unread, since their cost is missing from the totals."""

import re
from collections.abc import Callable

# Other parts of a path can hold an id or a key, so only a final plain word is ever shown.
_LAST_WORD = re.compile(r"[/:](?:[a-z_-]{1,32}|[a-z]+(?:[A-Z][a-z]+){1,3})$")
_FREE_ENDPOINTS = re.compile(
    r".*(count[_-]?tokens|/input_tokens|/cancel|/event_logging/|/threads/[^/]+/messages)",
    re.IGNORECASE,
)
_MAX_NAMES = 20


class UnreadEndpoints:
    """Owns the names of the unread endpoints that were used. Its owner does the locking."""

    def __init__(self, on_new_name: Callable[[str], None] | None) -> None:
        self.names: list[str] = []
        self._on_new_name = on_new_name

    def add(self, path: str) -> None:
        """Take note of a POST that succeeded, to a path for which there is no parser."""
        if _FREE_ENDPOINTS.match(path):
            return
        word = _LAST_WORD.search(path.rstrip("/"))
        name = word[0] if word else "another path"
        if name in self.names or len(self.names) >= _MAX_NAMES:
            return
        self.names.append(name)
        if self._on_new_name is not None:
            self._on_new_name(name)


def unread_notice(*names: str) -> str:
    """Return the sentence that tells the user about these endpoints."""
    return f"requests to {', '.join(names)} passed unread, so any cost of theirs is not counted."
