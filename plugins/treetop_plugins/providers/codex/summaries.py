"""Finds the command or the files in a Codex tool call, for `Tool.summary`."""

import json
import re
import shlex
from contextlib import suppress
from pathlib import PurePath

from msgspec import Struct

from treetop.api import decoder, tool_summary
from treetop_plugins.providers.codex.records import Item

_SHELLS = ("bash", "sh", "zsh")
# Inside a script's string, the lines of a patch are parted by `\n` and not by real line breaks.
_PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: (.+?)(?:\\n|$)", re.MULTILINE)
_COMMAND_IN_SCRIPT = re.compile(
    r"""\bcmd["']?\s*:\s*(?P<quote>["'`])(?P<text>(?:\\.|(?!(?P=quote))[^\\])*+)(?P=quote)""",
    re.DOTALL,
)


class _ShellArguments(Struct):
    """The arguments of older shell tools, whose command is a list of words."""

    command: list[str]


_decode_text = decoder(str)
_decode_shell_arguments = decoder(_ShellArguments)


def summary_of(call: Item) -> str | None:
    """Return what a tool call runs or changes, in one short line, or None if that is not told."""
    if call.type == "local_shell_call":
        return _summary_of_arguments(bytes(call.action))
    try:
        text = _decode_text(call.arguments or call.input)
    except ValueError:
        return None
    if call.name == "apply_patch":
        return _one_line(_patched_files(text))
    if call.name == "exec" and call.input:
        return _one_line(_commands_in_script(text) or _patched_files(text))
    return _summary_of_arguments(text.encode())


def _summary_of_arguments(arguments: bytes) -> str | None:
    try:
        words = _decode_shell_arguments(arguments).command
    except ValueError:
        return tool_summary(arguments)
    match words:
        case ["apply_patch", patch]:
            return _one_line(_patched_files(patch))
        case [shell, "-c" | "-lc", script] if PurePath(shell).name in _SHELLS:
            return _one_line(_patched_files(script) or script)
        case _:
            return _one_line(shlex.join(words))


def _patched_files(text: str) -> str:
    return ", ".join(dict.fromkeys(_PATCHED_FILE.findall(text)))


def _commands_in_script(script: str) -> str:
    """Return the commands that a JavaScript program passes to `exec_command` as literals."""
    # The text of a patch can hold a `cmd` of its own.
    code = re.sub(r"\*\*\* Begin Patch.*?\*\*\* End Patch", "", script, flags=re.DOTALL)
    return "; ".join(_unescaped(match["text"]) for match in _COMMAND_IN_SCRIPT.finditer(code))


def _unescaped(literal: str) -> str:
    """Resolve the escapes of a JavaScript string, if it has only those that JSON has too."""
    with suppress(ValueError):
        return _decode_text(f'"{literal}"'.encode())
    return literal


def _one_line(text: str) -> str | None:
    """Shorten a text in the same way as the summaries of all other programs."""
    return tool_summary(json.dumps({"command": text}))
