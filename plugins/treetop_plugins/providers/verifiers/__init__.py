"""The evaluation output of Prime Intellect's verifiers, in both of its layouts."""

import re
from pathlib import Path

from treetop.api import LogProvider, Reader, head, hookimpl

_MARKS = {
    "traces.jsonl": re.compile(rb'"(traces|verifiers)"\s*:'),
    "results.jsonl": re.compile(rb'"example_id"\s*:'),
    "metadata.json": re.compile(rb'"env_id"\s*:'),
}


def run_folder(path: Path) -> Path:
    return path.parents[2] if path.name == "eval.log" else path.parent


class Verifiers(LogProvider):
    name = "verifiers"
    patterns = (*_MARKS, "eval.log")
    documents = ("metadata.json",)
    folders = ("outputs",)

    def recognise(self, path: Path) -> bool:
        if path.name == "eval.log":  # `latest` is a link to an attempt's folder
            return path.parts[-3:-2] == ("logs",) and path.parent.name.startswith("attempt_")
        if path.name == "traces.jsonl" and (path.parent / "configs/resolved/eval.json").exists():
            return True
        return path.name in _MARKS and bool(_MARKS[path.name].search(head(path, 2**18)))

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
