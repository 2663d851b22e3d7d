"""Patches each library that the shim knows, once the program has imported it.

Every watched Python runs this as it starts, so it imports next to nothing.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

SOCKET_VARIABLE = "TREETOP_CAPTURE_SOCKET"
PATHS_VARIABLE = "TREETOP_CAPTURE_PATHS"
HEADERS_VARIABLE = "TREETOP_CAPTURE_HEADERS"

# For each library, the shim's module and the function in it that patches the library.
_PATCHES = {
    "httpx": ("_httpx", "patch_httpx"),
    "httpx2": ("_httpx", "patch_httpx"),
    "httpcore": ("_httpx", "patch_httpcore"),
    "httpcore2": ("_httpx", "patch_httpcore"),
    "aiohttp": ("_aiohttp", "patch_aiohttp"),
    "asyncio": ("_workers", "patch_asyncio"),
    "uvloop": ("_workers", "patch_uvloop"),
}
_CLIENTS = ("httpx", "httpx2", "aiohttp")


class Destination:
    """treetop's socket, and the pattern of the paths whose calls are copied to it."""

    def __init__(self, socket_path: str, model_paths: str) -> None:
        self.socket_path = socket_path
        self.model_paths = model_paths


destination: Destination | None = None
"""This is set while calls are being copied."""

copied_headers: frozenset[str] = frozenset()
"""Only these headers leave the program. treetop names those that it reads, and no credential."""

_patched: set[ModuleType] = set()


def install(env: Mapping[str, str]) -> None:
    """Starts copying calls to the socket that `env` names. Each library is patched only once."""
    global copied_headers, destination
    if not env.get(SOCKET_VARIABLE) or not env.get(PATHS_VARIABLE):
        return
    copied_headers = frozenset(env.get(HEADERS_VARIABLE, "").split(","))
    destination = Destination(env[SOCKET_VARIABLE], env[PATHS_VARIABLE])
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    for name in _PATCHES:
        if library := sys.modules.get(name):
            _patch(name, library)


def _patch(name: str, library: ModuleType) -> None:
    # One module can have two names, since httpx2 can stand in for httpx.
    if library in _patched:
        return
    _patched.add(library)
    module_name, function_name = _PATCHES[name]
    try:
        module = importlib.import_module(f"{__package__}.{module_name}")
        getattr(module, function_name)(library)
    except Exception:
        if name in _CLIENTS:
            _complain(name, library)


def _complain(name: str, library: ModuleType) -> None:
    """Tells treetop that a client is not as the shim knows it, so that its calls go unseen."""
    import contextlib
    import json

    with contextlib.suppress(Exception):
        from . import _frames
        from ._link import Link

        assert destination is not None
        version = getattr(library, "__version__", None)
        link = Link(destination.socket_path, on_frame=lambda kind, payload: None)
        link.send(_frames.NOT_WRAPPED, json.dumps({"library": name, "version": version}).encode())
        link.finish()


class _Finder:
    """Finds a known library as Python would, and has it patched when it has loaded."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _PATCHES:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if hasattr(spec.loader, "exec_module"):
                spec.loader = _PatchingLoader(spec)  # type: ignore[assignment]
            return spec
        return None


class _PatchingLoader:
    """Stands in for a library's loader until the library is loaded, in the importing thread."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert self._loader is not None
        self._spec.loader = self._loader
        if module.__loader__ is self:  # type: ignore[comparison-overlap]
            module.__loader__ = self._loader
        self._loader.exec_module(module)
        _patch(self._spec.name, module)


_FINDER = _Finder()
