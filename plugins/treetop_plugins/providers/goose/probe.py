"""Ties Goose's sessions to its processes, since its store does not tell when one has ended."""

from collections.abc import Sequence
from pathlib import Path

from treetop.api.sessions import FolderProbe, Program


class GooseProbe(FolderProbe):
    """Looks at `goose`, `goose session` and `goose run`. A server has sessions in any folder."""

    name = "goose"
    process_names = ("goose",)

    def __init__(self, stores: list[Path]) -> None:
        super().__init__()
        self._stores = stores

    def is_session(self, arguments: Sequence[str]) -> bool:
        if "-h" in arguments or "--help" in arguments:
            return False
        match arguments:
            case [] | ["run", *_] | ["session" | "s"]:
                return True
            case ["session" | "s", word, *_]:
                # Any other word is a command that manages sessions, such as `list`.
                return word.startswith("-")
            case _:
                return False

    def is_interactive(self, arguments: Sequence[str]) -> bool:
        return "run" not in arguments[:1] or "--interactive" in arguments or "-s" in arguments

    def logs(self, program: Program) -> list[Path]:
        return self._stores
