"""Imports the screens ahead of their keys. The first frame does without them, to come sooner."""

import asyncio
import pkgutil
from importlib import import_module

from treetop.ui import screens

_OTHER_MODULES = ("treetop.ui.palette", "treetop.ui.widgets.filter_bar")
# This lets a key and its frame come between two imports.
_PAUSE_S = 0.02


async def preload_screens() -> None:
    """Import every screen. One import can take as long as opening its screen does."""
    found = pkgutil.iter_modules(screens.__path__, prefix=f"{screens.__name__}.")
    for name in (*(module.name for module in found), *_OTHER_MODULES):
        await asyncio.sleep(_PAUSE_S)
        import_module(name)
