"""Names the likely reason why the shims saw none of a command's model calls."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

OPENCODE_SKIPPED_HINT = (
    "OpenCode's calls were not copied, because it had yet to install its plugin package, and would "
    "have waited for that. `treetop snapshot` shows them from OpenCode's own logs."
)
_ADVICE = "`treetop run` sees such calls, through a proxy."
_PYTHON = re.compile(r"(python|pypy)[\d.]*")
# These flags make Python ignore PYTHONPATH, or skip `sitecustomize`.
_ISOLATING_FLAG = re.compile(r"-[bBdiOPqRsuvx]*[IES]")
_SHELLS_AND_LAUNCHERS = ("sh", "bash", "dash", "zsh", "env", "make", "nohup", "timeout", "uv")
_EXECUTABLE_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


def no_calls_hint(command: Sequence[str], search_path: str | None) -> str:
    """Return the sentences to print when no call was seen. `search_path` is the command's PATH."""
    return f"no model call was seen. {_likely_cause(command, search_path)} {_ADVICE}"


def _likely_cause(command: Sequence[str], search_path: str | None) -> str:
    name = Path(command[0]).name
    if _PYTHON.fullmatch(name):
        return _python_cause(command[1:])
    if name in ("node", "nodejs", "npx", "npm"):
        return "In Node, only `fetch` is copied, and not node:http or WebSockets."
    if name in ("claude", "codex"):
        return f"The calls of {name} are read from its session's log, and none was found there."
    if name in ("curl", "wget"):
        return f"The calls of {name} cannot be copied."
    if name not in _SHELLS_AND_LAUNCHERS and _is_compiled(command[0], search_path):
        return "The calls of a compiled program, such as a Go or Rust binary, cannot be copied."
    return (
        "The calls of Go or Rust binaries, curl, `python -I`, requests and boto3 cannot be copied."
    )


def _python_cause(arguments: Sequence[str]) -> str:
    for flag in takewhile(lambda word: word.startswith("-"), arguments):
        if match := _ISOLATING_FLAG.match(flag):
            return f"`python {match[0]}` does not load the code that copies calls."
    return "In Python, httpx and aiohttp are copied, and not requests, boto3 or WebSockets."


def _is_compiled(program: str, search_path: str | None) -> bool:
    path = shutil.which(program, path=search_path)
    if path is not None:
        with suppress(OSError), open(path, "rb") as file:
            return file.read(4) in _EXECUTABLE_MAGIC
    return False
