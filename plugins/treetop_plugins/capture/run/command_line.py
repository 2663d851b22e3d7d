"""Reads from a command line which program it starts, and which files it names."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

# An argument can be a line for a shell, as after `sh -c`, or an option with its value.
_SEPARATORS = re.compile(r"""[\s;&|()='"]+""")
_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts")
_LAUNCHERS = re.compile(r"npx|bunx|bun|node|pnpm|yarn|dlx|exec|env|nice|nohup|time|timeout|\w*sh")
_OPTION_OR_VALUE = re.compile(r"-.*|\w+=.*|[\d.]+[smhd]?")


class CommandLine:
    """A command as the user typed it, in the folder where it will run. It never changes."""

    def __init__(self, arguments: Sequence[str], cwd: Path) -> None:
        self._arguments = arguments
        self._cwd = cwd

    @property
    def program(self) -> str:
        """The name of the program, behind any launcher such as `npx`, and without a version."""
        for word in " ".join(self._arguments).split():
            name = Path(word).name.partition("@")[0].removesuffix(".js")
            if not _LAUNCHERS.fullmatch(name) and not _OPTION_OR_VALUE.fullmatch(word):
                return name
        return ""

    def named_paths(self) -> list[Path]:
        """Return the files and folders that the command names, also as Python modules."""
        words = list(self._arguments)
        for argument in self._arguments:
            words += _SEPARATORS.split(argument)
        modules = [word for flag, word in pairwise(words) if flag == "-m"]
        for module in modules:
            location = module.replace(".", "/")
            words += [location, f"{location}.py", f"src/{location}", f"src/{location}.py"]
        paths = [os.path.abspath(self._cwd / word) for word in dict.fromkeys(words) if word]
        # Unlike pathlib's, this test does not raise for a word that is too long to be a name.
        return [Path(path) for path in paths if os.path.exists(path)]

    def scripts(self) -> list[Path]:
        """Return the Python and JavaScript files that the command names."""
        return [path for path in self.named_paths() if path.suffix in _SCRIPT_SUFFIXES]
