"""The evaluation output of Prime Intellect's verifiers, in both of its layouts.

From version 0.2, a run's folder has `traces.jsonl`, and from 0.4 also `logs/attempt_N/eval.log`.
In version 0.1 it has `results.jsonl` and `metadata.json`.
"""

import re
from pathlib import Path

from treetop.api import LogProvider, Reader, head, hookimpl

# These names are common, so each file is known by a key near its start.
_TELLING_KEYS = {
    "traces.jsonl": re.compile(rb'"(traces|verifiers)"\s*:'),
    "results.jsonl": re.compile(rb'"example_id"\s*:'),
    "metadata.json": re.compile(rb'"env_id"\s*:'),
}
# A whole prompt can come before the key.
_HEAD_BYTES = 2**18


def run_folder(path: Path) -> Path:
    """Return the folder of the run that a file belongs to."""
    return path.parents[2] if path.name == "eval.log" else path.parent


class Verifiers(LogProvider):
    """Finds evaluation runs. Each run's folder is one tree."""

    name = "verifiers"
    patterns = (*_TELLING_KEYS, "eval.log")
    documents = ("metadata.json",)
    folders = ("outputs",)

    def recognise(self, path: Path) -> bool:
        if path.name == "eval.log":
            # `logs/latest` is a link to an attempt's folder, and must not be read as well.
            return path.parent.name.startswith("attempt_") and path.parent.parent.name == "logs"
        # The traces are empty until the first episode ends, but the configuration is there.
        if path.name == "traces.jsonl" and (path.parent / "configs/resolved/eval.json").exists():
            return True
        key = _TELLING_KEYS.get(path.name)
        return key is not None and key.search(head(path, _HEAD_BYTES)) is not None

    def tree(self, path: Path) -> str:
        return str(run_folder(path))

    def companions(self, path: Path) -> list[Path]:
        return [run_folder(path)]

    def reader(self) -> Reader:
        from treetop_plugins.providers.verifiers.reader import RunReader

        return RunReader()


@hookimpl
def treetop_providers() -> list[LogProvider]:
    return [Verifiers()]
