"""Describes the public API as lines of text, which `tests/api/pinned` keeps for each API version.

After adding to the API, pin the additions with this command. It never removes a line.

    uv run python -m tests.support.api_surface
"""

import inspect
import pkgutil
import re
import types
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

import click
import msgspec
import psutil

import treetop.api
import treetop.testing
from treetop.api._hooks import Hooks

PINNED = Path(__file__).parents[1] / "api" / "pinned"
_ASSIGNED_ATTRIBUTE = re.compile(r"self\.([a-z]\w*)(?::[^=\n]+)? = ")


def public_modules():
    """Return `treetop.api`, its submodules that have no underscore, and `treetop.testing`."""
    names = [module.name for module in pkgutil.iter_modules(treetop.api.__path__)]
    submodules = [import_module(f"treetop.api.{name}") for name in names if name[0] != "_"]
    return [treetop.api, *submodules, treetop.testing]


def public_objects():
    """Return everything that is exported, by its full name."""
    return {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in public_modules()
        for name in module.__all__
    }


def surface():
    """Return a line for each fact about the API that some plugin could depend on."""
    lines = set(describe("Hooks", Hooks))
    for name, value in public_objects().items():
        lines.update(describe(name, value))
    return lines


def pinned():
    """Return the lines of every API version."""
    return {line for path in PINNED.glob("*.txt") for line in path.read_text().splitlines()}


def describe(name, value):
    """Yield the facts about one exported class, function, type or constant."""
    yield f"{name} exists"
    if inspect.isclass(value):
        yield from _describe_class(name, value)
    elif inspect.isfunction(inspect.unwrap(value)):
        yield from _describe_function(name, value)
    elif get_origin(value) is Literal:
        yield from (f"{name} allows {choice!r}" for choice in get_args(value))
    elif get_origin(value) in (Union, types.UnionType):
        yield from (f"{name} allows {_type_name(member)}" for member in get_args(value))


def annotations_of(value):
    """Return the types of a class's attributes, or of a function's parameters and result."""
    # Some modules import these names only for type checkers.
    names = {name: getattr(treetop.api, name) for name in treetop.api.__all__}
    return get_type_hints(value, localns=names | {"click": click, "psutil": psutil})


def public_members(cls):
    """Return a class's own and inherited members, without those of Python's or msgspec's types."""
    members = {}
    for base in reversed(_own_bases(cls)):
        members.update(vars(base))
    return {name: member for name, member in members.items() if not name.startswith("_")}


def function_behind(member):
    """Return the function of a method or a property, or None for any other member."""
    if isinstance(member, property):
        return member.fget
    function = inspect.unwrap(getattr(member, "__func__", member))
    return function if inspect.isfunction(function) else None


def _own_bases(cls):
    return [base for base in cls.__mro__ if base.__module__.startswith(("treetop", "tests"))]


def _describe_class(name, cls):
    if issubclass(cls, msgspec.Struct) or is_dataclass(cls):
        yield from _describe_parameters(name, cls)
    elif inspect.isfunction(cls.__init__) and cls.__init__.__module__ != "typing":
        yield from _describe_parameters(name, cls.__init__)
        for attribute in _ASSIGNED_ATTRIBUTE.findall(inspect.getsource(cls.__init__)):
            yield f"{name}.{attribute} exists"
    for attribute in annotations_of(cls):
        if not attribute.startswith("_"):
            yield f"{name}.{attribute} exists"
    if inspect.isabstract(cls):
        yield f"{name} needs a subclass to define {', '.join(sorted(cls.__abstractmethods__))}"
    for member_name, member in public_members(cls).items():
        yield from _describe_member(f"{name}.{member_name}", member)


def _describe_member(name, member):
    yield f"{name} exists"
    function = function_behind(member)
    if isinstance(member, property):
        yield f"{name} is a property of type {_type_name(annotations_of(function).get('return'))}"
    elif function is not None:
        yield from _describe_function(name, function)
    elif isinstance(member, bool | int | float | str | tuple | None):
        yield f"{name} defaults to {member!r}"


def _describe_function(name, function):
    yield f"{name}() returns {_type_name(annotations_of(function).get('return'))}"
    yield from _describe_parameters(name, function)


def _describe_parameters(name, function):
    annotations = annotations_of(function)
    parameters = inspect.signature(function).parameters.values()
    parameters = [each for each in parameters if each.name not in ("self", "cls")]
    required = sorted(each.name for each in parameters if _is_required(each))
    yield f"{name}() requires {', '.join(required) or 'nothing'}"
    for position, parameter in enumerate(parameters):
        line = f"{name}({parameter.name}: {_type_name(annotations.get(parameter.name))}"
        if parameter.default is not parameter.empty:
            line += f" = {_default_text(parameter.default)}"
        if parameter.kind is parameter.KEYWORD_ONLY:
            yield f"{line}) is keyword-only"
        else:
            yield f"{line}) is {parameter.kind.description} at {position}"


def _is_required(parameter):
    is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_variadic


def _default_text(default):
    # The `repr` of a struct would change whenever the struct gained a field.
    if isinstance(default, msgspec.Struct) and default == type(default)():
        return f"{type(default).__name__}()"
    return repr(default)


def _type_name(annotation):
    """Write a type without module names, in the same way on every version of Python."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if isinstance(annotation, list):
        return f"[{', '.join(map(_type_name, annotation))}]"
    if origin is Annotated:
        return _type_name(arguments[0])
    if origin is Literal:
        return "Literal"  # It may gain values. Those of the exported ones have lines of their own.
    if origin in (Union, types.UnionType):
        return " | ".join(sorted(map(_type_name, arguments)))
    if origin is not None:
        return f"{origin.__name__}[{', '.join(map(_type_name, arguments))}]"
    if annotation is types.NoneType:
        return "None"
    return getattr(annotation, "__name__", str(annotation))


def pin_additions():
    """Add the lines that are not pinned yet to the file of the current API version."""
    path = PINNED / f"{treetop.api.API_VERSION}.txt"
    additions = surface() - pinned()
    earlier = path.read_text().splitlines() if path.exists() else []
    path.write_text("".join(f"{line}\n" for line in sorted([*earlier, *additions])))
    print(f"Pinned {len(additions)} more lines in {path}.")


if __name__ == "__main__":
    pin_additions()
