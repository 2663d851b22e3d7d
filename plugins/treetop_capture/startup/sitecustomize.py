"""Loads the shim into a Python that is starting, and then runs the `sitecustomize` that it hides.

This file is alone in its folder, which is on PYTHONPATH, so that the program can import nothing
that it could not import before. Any Python 3 can run it.
"""

import importlib.machinery
import importlib.util
import os
import sys

_FOLDER = os.path.dirname(os.path.realpath(__file__))
_PACKAGE = "treetop_capture"
_OLDEST_PYTHON = (3, 9)


def _load_shim() -> None:
    if sys.version_info < _OLDEST_PYTHON or _PACKAGE in sys.modules:
        return
    if not os.environ.get("TREETOP_CAPTURE_SOCKET"):
        return
    package_file = os.path.join(os.path.dirname(_FOLDER), "__init__.py")
    _run(importlib.util.spec_from_file_location(_PACKAGE, package_file))
    importlib.import_module(_PACKAGE + "._hooks").install(os.environ)


def _run_hidden_sitecustomize() -> None:
    # Only later entries are searched, or two copies of this file would run each other for ever.
    folders = [os.path.realpath(entry) for entry in sys.path]
    later = sys.path[folders.index(_FOLDER) + 1 :]
    others = [entry for entry in later if os.path.realpath(entry) != _FOLDER]
    _run(importlib.machinery.PathFinder.find_spec("sitecustomize", others))


def _run(spec: "importlib.machinery.ModuleSpec | None") -> None:
    if spec is None or spec.loader is None:
        return
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)


try:
    _load_shim()
finally:
    _run_hidden_sitecustomize()
