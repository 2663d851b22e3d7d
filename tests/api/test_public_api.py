"""The public API keeps working in every later release: it may gain things, and never lose one."""

import inspect
import subprocess
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
from msgspec import Struct

import treetop.api
from tests.support import api_surface
from treetop.api import usage
from treetop.api._hooks import Hooks
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime


def test_nothing_that_is_pinned_has_been_removed_or_changed():
    pinned = api_surface.pinned()
    assert "treetop.api.Call.usage exists" in pinned
    assert sorted(pinned - api_surface.surface()) == []


class Released(Struct):
    name: str
    size: int = 0

    def scale(self, factor: float = 1.0) -> int: ...


class Extended(Released):
    colour: str = ""

    def scale(self, factor: float = 1.0, *, exact: bool = False) -> int: ...

    def paint(self) -> None: ...


class LostAMethod(Struct):
    name: str
    size: int = 0


class LostAField(Struct):
    name: str
    scale = Released.scale


class MovedAField(Struct):
    name: str
    colour: str = ""
    size: int = 0
    scale = Released.scale


class ChangedADefault(Released):
    size: int = 1


class ChangedAType(Released):
    size: float = 0


class RequiresMore(Released):
    def scale(self, factor: float = 1.0, *, exact: bool) -> int: ...


def facts(cls):
    return set(api_surface.describe("Thing", cls))


def test_the_pin_allows_additions():
    assert facts(Released) < facts(Extended)


@pytest.mark.parametrize(
    "broken", [LostAMethod, LostAField, MovedAField, ChangedADefault, ChangedAType, RequiresMore]
)
def test_the_pin_notices_a_break(broken):
    assert facts(Released) - facts(broken)


def test_the_values_that_the_first_release_reads_are_all_that_there_are():
    """It drops an event with any other value, so these three may never grow."""
    assert get_args(treetop.api.State) == ("running", "waiting", "done", "failed")
    assert get_args(treetop.api.Stop) == ("end", "tool", "length", "error", "cancelled", "lost")
    assert get_args(treetop.api.Basis) == ("reported", "estimated", "lower_bound")


def signature_types(value):
    """Yield the type of each public attribute, parameter and result of a class or a function."""
    annotated = [value]
    if inspect.isclass(value):
        annotated += [value.__init__, *api_surface.public_members(value).values()]
    for each in annotated:
        target = each if inspect.isclass(each) else api_surface.function_behind(each)
        if target is None:
            continue
        for name, annotation in api_surface.annotations_of(target).items():
            if not name.startswith("_"):
                yield from types_within(annotation)


def types_within(annotation):
    """Yield a type and all that it is made of."""
    yield annotation
    parts = annotation if isinstance(annotation, list) else get_args(annotation)
    for part in parts:
        yield from types_within(part)


def is_named_by_treetop(annotation):
    """Return whether it is one of our classes, or a set of values that one of our modules names."""
    if get_origin(annotation) is Literal:
        modules = [each for name, each in sys.modules.items() if name.startswith("treetop.api")]
        return any(annotation is value for module in modules for value in vars(module).values())
    if not inspect.isclass(annotation):
        return False
    # These only mirror the nesting of a vendor's JSON, and a plugin never has to name one.
    if (
        annotation.__module__.startswith("treetop.api.usage")
        and annotation.__name__ not in usage.__all__
    ):
        return False
    return annotation.__module__.startswith("treetop")


def test_every_type_that_a_public_signature_mentions_is_exported():
    exported = api_surface.public_objects()
    hidden = [
        f"{name} mentions {annotation}"
        for name, value in (exported | {"Hooks": Hooks}).items()
        for annotation in signature_types(value)
        if is_named_by_treetop(annotation) and annotation not in exported.values()
    ]
    assert hidden == []


def test_the_package_is_marked_as_typed():
    assert Path(treetop.__file__).with_name("py.typed").exists()


def test_importing_the_api_loads_no_heavy_library():
    code = "import sys, treetop.api; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"textual", "click", "httpx"}.isdisjoint(loaded)


def test_something_bundled_uses_every_hook():
    plugins = Runtime(Config()).plugins.all.values()
    used = {hook for plugin in plugins for hook in plugin.hooks}
    assert used == {name for name in vars(Hooks) if name.startswith("treetop_")}
