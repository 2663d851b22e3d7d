"""Works out which variables a program would load from a `.env` file.

Programs keep a variable that is set already. So if `run` set a base URL without looking here, a
gateway's key from the file would go to the vendor. A variable that `run` leaves unset is always
safe, since the program then does what it does alone.
"""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from dotenv import dotenv_values

from treetop.api import Context
from treetop_plugins.capture.run.command_line import CommandLine
from treetop_plugins.capture.run.programs import CLAUDE_CODE, GEMINI_CLI

logger = logging.getLogger(__name__)

_PLAIN_LOAD = re.compile(rb"\bload_dotenv\(\s*\)")
_ENV_FILE_NAME = re.compile(r"\.env(\..+)?|.+\.env")
_TEMPLATE_SUFFIXES = (".example", ".sample", ".template", ".dist")
# These programs load no `.env`, so a project's file must not decide where their keys go.
_PROGRAMS_WITHOUT_DOTENV = (*CLAUDE_CODE, "codex")

_Values = Mapping[str, str | None]


@dataclass(frozen=True)
class DotenvFiles:
    """The files that a program may load, each with its values, or None if it cannot be read."""

    likely: Mapping[Path, _Values | None]
    """The program probably loads one of these."""
    possible: Mapping[Path, _Values | None]
    """The program might load these as well."""
    is_certain: bool = False
    """The program's code shows that it loads the likely file, if there is one."""

    def agreed_values(self) -> dict[str, str]:
        """Return the variables whose value is the same whichever file the program loads."""
        first_file = next(iter(self.likely.values()), None) or {}
        return {
            name: value
            for name, value in first_file.items()
            if value is not None and self.doubt_about(name) is None
        }

    def is_named(self, name: str) -> bool:
        """Say whether any of the files is known to set this variable."""
        files = (*self.likely.values(), *self.possible.values())
        return any(name in values for values in files if values)

    def doubt_about(self, name: str) -> Path | None:
        """Return a file that makes this variable's value uncertain, if there is one."""
        files = {**self.likely, **self.possible}
        for path, values in files.items():
            if values is None:
                return path
        setting = {
            path: values[name] for path, values in files.items() if values and name in values
        }
        if not setting:
            return None
        is_in_all_likely = bool(self.likely) and all(path in setting for path in self.likely)
        if is_in_all_likely and len(set(setting.values())) == 1:
            return None
        return next(iter(setting))


def find_dotenv_files(context: Context, command: CommandLine) -> DotenvFiles:
    """Read the `.env` files that this command may load."""
    scripts = command.scripts()
    is_disabled = "PYTHON_DOTENV_DISABLED" in context.env
    if len(scripts) == 1 and _loads_dotenv_plainly(scripts[0]) and not is_disabled:
        # python-dotenv searches upwards from the script that calls it.
        return DotenvFiles(_read_all(_nearest(scripts[0].parent)), {}, is_certain=True)
    likely = _nearest(context.cwd)
    for script in scripts:
        likely += _nearest(script.parent)
    possible = _other_files(context, command)
    if is_disabled or command.program in _PROGRAMS_WITHOUT_DOTENV:
        return DotenvFiles({}, _read_all(likely + possible))
    return DotenvFiles(_read_all(likely), _read_all(set(possible) - set(likely)))


def _loads_dotenv_plainly(script: Path) -> bool:
    """Say whether a script calls `load_dotenv`, and always leaves it to find the file."""
    try:
        code = script.read_bytes() if script.is_file() else b""
    except OSError:
        return False
    plain_loads = len(_PLAIN_LOAD.findall(code))
    all_loads = code.count(b"load_dotenv(")
    return plain_loads > 0 and plain_loads == all_loads


def _nearest(folder: Path) -> list[Path]:
    """Return the first `.env` in this folder or above it, as a list of at most one path."""
    for candidate in (folder, *folder.parents):
        if _is_file_or_pipe(candidate / ".env"):
            return [candidate / ".env"]
    return []


def _other_files(context: Context, command: CommandLine) -> list[Path]:
    """Return files such as `.env.local`, those that the command names, and Gemini CLI's own."""
    folders = [context.cwd, context.cwd / ".gemini", context.home / ".gemini"]
    if command.program in GEMINI_CLI:
        folders += [context.home, *(parent / ".gemini" for parent in context.cwd.parents)]
    files = []
    for path in command.named_paths():
        files.append(path)
        folders.append(path if os.path.isdir(path) else path.parent)
    for folder in dict.fromkeys(folders):
        if os.access(folder, os.R_OK | os.X_OK):
            files += folder.glob(".env*")
    return [path for path in files if _is_env_file(path)]


def _is_env_file(path: Path) -> bool:
    if not _ENV_FILE_NAME.fullmatch(path.name) or path.suffix in _TEMPLATE_SUFFIXES:
        return False
    return _is_file_or_pipe(path)


def _is_file_or_pipe(path: Path) -> bool:
    """A folder called `.env` is a virtual environment. Password managers offer a named pipe."""
    return os.path.exists(path) and not os.path.isdir(path)


def _read_all(paths: Iterable[Path]) -> dict[Path, _Values | None]:
    return {path: _read(path) for path in sorted(set(paths))}


def _read(path: Path) -> _Values | None:
    if not path.is_file():
        return None  # Reading a pipe would take its contents away from the program.
    try:
        return dotenv_values(path)
    except (OSError, ValueError):
        logger.info("%s could not be read.", path)
        return None
