"""Reads a session's title from the `workspace.yaml` beside its log."""

import re
from pathlib import Path

import msgspec

from treetop_plugins.providers.files import Stamp, stamp_of

# A name that spans several lines is a prompt, and begins with YAML's `|` or `>`.
_NAME = re.compile(r"^name: +(?![|>])(.+)$", re.MULTILINE)
_NAMED_BY_USER = re.compile(r"^user_named: +true", re.MULTILINE)
_COMPARED_LETTERS = 12


class Title:
    """Holds a session's name, and how its prompts begin. Only the reader's thread calls it.

    Until a model or the user names a session, its name is its first prompt. That is not shown.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp: Stamp | None = None
        self._name = ""
        self._is_named_by_user = False
        self._prompt_beginnings: set[str] = set()

    def note_prompt(self, content: msgspec.Raw) -> None:
        """Remember the beginning of a prompt, which is given as JSON."""
        self._prompt_beginnings.add(_beginning(_unescaped(bytes(content).decode(errors="replace"))))

    def current(self) -> str | None:
        """Return the title, if there is one. The file is read again only when it has changed."""
        try:
            self._read_if_changed()
        except OSError:
            return None
        if self._is_named_by_user:
            return self._name
        beginning = _beginning(self._name)
        prompts = self._prompt_beginnings
        if not prompts or any(beginning.startswith(prompt) for prompt in prompts):
            return None
        return self._name

    def _read_if_changed(self) -> None:
        stamp = stamp_of(self._path)
        if stamp != self._stamp:
            text = self._path.read_text(encoding="utf-8-sig", errors="replace")
            name = _NAME.search(text)
            self._name = _unquoted(name[1].strip()) if name else ""
            self._is_named_by_user = _NAMED_BY_USER.search(text) is not None
            self._stamp = stamp


def _beginning(text: str) -> str:
    """Only letters and digits are compared, since a name is a prompt that has been tidied."""
    return "".join(filter(str.isalnum, text[:1000]))[:_COMPARED_LETTERS]


def _unquoted(scalar: str) -> str:
    if scalar.startswith("'"):
        return scalar[1:].removesuffix("'").replace("''", "'")
    if scalar.startswith('"'):
        return _unescaped(scalar)
    return scalar


def _unescaped(quoted: str) -> str:
    try:
        return msgspec.json.decode(quoted, type=str)
    except ValueError:
        return ""
