"""Writes docs/api, the reference for plugins, from the signatures and docstrings in the source.

It reads the source as well as importing it, because Python does not keep a docstring that follows
a field, nor a type in the form in which it was written.
"""

import ast
import inspect
import pkgutil
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import treetop.api

FOLDER = Path(__file__).parents[1] / "docs" / "api"
NO_DESCRIPTION = "**No description.**"
_LINE_LENGTH = 100

# `treetop.api` is too large for one page. These are its pages, with the files that each describes.
# What is defined in any other file goes on the page `helpers`.
_TOPICS = {
    "context": ("_hooks", "_reading", "_watch", "_gate"),
    "events": ("_events", "_event_log", "_event_differ"),
    "providers": ("_providers", "_probes", "_tracker"),
    "extensions": ("_alerts", "_extensions", "_interaction"),
    "views": ("_view", "_figures", "_spent"),
    "prices": ("_prices",),
}
_SECTION = re.compile(r"^(Attributes|Args|Returns|Raises):\n((?:    .*\n?)+)", re.MULTILINE)
_ENTRY = re.compile(r"^([\w*]+): (.*(?:\n .*)*)", re.MULTILINE)
_SHOWN_DECORATORS = ("abstractmethod", "classmethod", "staticmethod", "contextmanager")
_SHOWN_SPECIAL_METHODS = ("__init__", "__enter__", "__exit__", "__call__", "__add__", "__len__")


class Definition(NamedTuple):
    """A statement that defines a name, with its module and the docstring that follows it."""

    module: str
    node: ast.stmt
    note: str


def public_modules() -> list[str]:
    names = [module.name for module in pkgutil.iter_modules(treetop.api.__path__)]
    submodules = [f"treetop.api.{name}" for name in names if not name.startswith("_")]
    return ["treetop.api", *submodules, "treetop.testing"]


@cache
def public_names() -> set[str]:
    return {name for module in public_modules() for name in import_module(module).__all__}


def definitions(module: str, body: list[ast.stmt]) -> dict[str, Definition]:
    """Return what the body of a module or a class defines, by name."""
    found: dict[str, Definition] = {}
    for node, following in pairwise([*body, ast.Pass()]):
        note = ""
        match following:
            case ast.Expr(value=ast.Constant(value=str(text))):
                note = inspect.cleandoc(text)
        match node:
            case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
                found.setdefault(name, Definition(module, node, ""))
            case ast.AnnAssign(target=ast.Name(id=name) | ast.Attribute(attr=name)):
                found[name] = Definition(module, node, note)
            case ast.Assign(targets=[ast.Name(id=name) | ast.Attribute(attr=name)]):
                found[name] = Definition(module, node, note)
    return found


@cache
def parse(module: str) -> list[ast.stmt]:
    return ast.parse(inspect.getsource(import_module(module))).body


@cache
def find(module: str, name: str) -> Definition | None:
    """Return the definition of a name that a module uses, or None if it is not treetop's."""
    for node in parse(module):
        match node:
            case ast.ImportFrom(module=str(source), names=aliases) if source.startswith("treetop"):
                if any(alias.name == name for alias in aliases):
                    return find(source, name)
    return definitions(module, parse(module)).get(name)


def code(module: str, node: ast.AST) -> str:
    """Return the text of a type or a value, with internal aliases and constants written out."""

    class Expander(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            found = None if node.id in public_names() else find(module, node.id)
            match found:
                case Definition(node=ast.AnnAssign(value=ast.expr() as value)):
                    return ast.Name(code(found.module, value))
                case Definition(node=ast.Assign(value=ast.Constant() as value)):
                    return value
            return node

        def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
            match node:
                case ast.Subscript(value=ast.Name("Annotated"), slice=ast.Tuple(elts=[plain, *_])):
                    return ast.Name(code(module, plain))
            return self.generic_visit(node)

    copy = ast.parse(ast.unparse(node), mode="eval")
    return ast.unparse(Expander().visit(copy)).replace("'", '"')


def variable(module: str, name: str, annotation: ast.expr | None, value: ast.expr | None) -> str:
    """Return a field or a parameter in the form `name: type = default`."""
    text = name
    if annotation is not None:
        text += f": {type_text(module, annotation)}"
    if value is not None:
        text += f" = {code(module, value)}"
    return text


def type_text(module: str, annotation: ast.expr) -> str:
    text = code(module, annotation)
    # The quotes of a forward reference mean nothing to a reader.
    return text if "Literal[" in text else text.replace('"', "")


def parameters(module: str, arguments: ast.arguments) -> Iterator[str]:
    positional = [*arguments.posonlyargs, *arguments.args]
    padding: list[ast.expr | None] = [None] * (len(positional) - len(arguments.defaults))
    for each, default in zip(positional, [*padding, *arguments.defaults], strict=True):
        if each.arg not in ("self", "cls"):
            yield variable(module, each.arg, each.annotation, default)
    if arguments.vararg:
        yield variable(module, f"*{arguments.vararg.arg}", arguments.vararg.annotation, None)
    elif arguments.kwonlyargs:
        yield "*"
    for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        yield variable(module, each.arg, each.annotation, default)
    if arguments.kwarg:
        yield variable(module, f"**{arguments.kwarg.arg}", arguments.kwarg.annotation, None)


def signature(module: str, node: ast.FunctionDef, name: str) -> str:
    """Return a block of code with the signature of a function."""
    parts = list(parameters(module, node.args))
    result = ""
    if node.returns is not None and node.name != "__init__":
        result = f" -> {type_text(module, node.returns)}"
    text = f"{name}({', '.join(parts)}){result}"
    if len(text) > _LINE_LENGTH:
        lines = "".join(f"    {part},\n" for part in parts)
        text = f"{name}(\n{lines}){result}"
    marks = "".join(f"@{each}\n" for each in decorators(node) if each in _SHOWN_DECORATORS)
    return f"```python\n{marks}{text}\n```"


def decorators(node: ast.FunctionDef) -> list[str]:
    return [ast.unparse(each) for each in node.decorator_list]


def entries(section: str) -> dict[str, str]:
    """Return the text for each name in a docstring's section, such as `Attributes`."""
    return dict(_ENTRY.findall(textwrap.dedent(section)))


def bullet(label: str, text: str) -> str:
    return f"- `{label}`: {' '.join(text.split()) or NO_DESCRIPTION}"


def prose(docstring: str | None) -> str:
    """Return a docstring as Markdown, without its `Attributes`, which are listed with types."""

    def rewrite(section: re.Match[str]) -> str:
        title, body = section.groups()
        if title == "Attributes":
            return ""
        if title == "Args":
            return "".join(f"{bullet(name, text)}\n" for name, text in entries(body).items())
        return f"{title}: {' '.join(body.split())}\n"

    return _SECTION.sub(rewrite, docstring or NO_DESCRIPTION).strip()


def public_bases(module: str, node: ast.ClassDef) -> Iterator[str]:
    """Yield the names of a class's bases, where an internal one is replaced by its own bases."""
    for base in map(ast.unparse, node.bases):
        parent = None if base in public_names() else find(module, base)
        if parent and isinstance(parent.node, ast.ClassDef):
            yield from public_bases(parent.module, parent.node)
        else:
            yield base


def members(module: str, node: ast.ClassDef) -> dict[str, Definition]:
    """Return the public members of a class, with those that it inherits from an internal one."""
    found: dict[str, Definition] = {}
    for base in map(ast.unparse, node.bases):
        parent = None if base in public_names() else find(module, base)
        if parent and isinstance(parent.node, ast.ClassDef):
            found |= members(parent.module, parent.node)
    own = definitions(module, node.body)
    if "__init__" in own and isinstance(own["__init__"].node, ast.FunctionDef):
        statements = own["__init__"].node.body
        assigned = [each for each in statements if not _assigns_a_local(each)]
        found |= definitions(module, assigned)
    found |= own
    shown = [name for name in found if not name.startswith("_") or name in _SHOWN_SPECIAL_METHODS]
    return {name: found[name] for name in shown}


def _assigns_a_local(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign) and not ast.unparse(node).startswith(
        "self."
    )


def field(name: str, member: Definition) -> str | None:
    """Return the name and type of a field or a property, or None for a method."""
    match member.node:
        case ast.AnnAssign(target=ast.Name(), annotation=annotation, value=value):
            return variable(member.module, name, annotation, value)
        case ast.AnnAssign(annotation=annotation):
            return variable(member.module, name, annotation, None)
        case ast.Assign(targets=[ast.Name()], value=value):
            return variable(member.module, name, None, value)
        case ast.FunctionDef() as function:
            if {"property", "cached_property"}.isdisjoint(decorators(function)):
                return None
            return variable(member.module, name, function.returns, None)
    return name


def describe_class(module: str, node: ast.ClassDef) -> Iterator[str]:
    bases = list(public_bases(module, node))
    options = [ast.unparse(each) for each in node.keywords if each.arg in ("frozen", "kw_only")]
    heritage = f"({', '.join([*bases, *options])})" if bases else ""
    yield f"```python\nclass {node.name}{heritage}\n```"
    docstring = ast.get_docstring(node)
    yield prose(docstring)
    attributes = entries(dict(_SECTION.findall(docstring or "")).get("Attributes", ""))
    lists = defaultdict(list)
    methods: list[str] = []
    for name, member in members(module, node).items():
        label = field(name, member)
        if not isinstance(member.node, ast.FunctionDef):
            lists["Fields"].append(bullet(label or name, member.note or attributes.get(name, "")))
        elif label:
            lists["Properties"].append(bullet(label, ast.get_docstring(member.node) or ""))
        else:
            methods.extend(describe_method(member.module, member.node, node.name))
    for title, bullets in lists.items():
        yield f"{title}:\n\n" + "\n".join(bullets)
    yield from methods


def describe_method(module: str, node: ast.FunctionDef, owner: str) -> Iterator[str]:
    docstring = ast.get_docstring(node)
    is_constructor = node.name == "__init__"
    if not is_constructor:
        yield f"### `{owner}.{node.name}`"
    yield signature(module, node, owner if is_constructor else node.name)
    # A class's own docstring explains its constructor, and Python defines the special methods.
    if docstring or not node.name.startswith("_"):
        yield prose(docstring)


def describe(name: str, definition: Definition) -> Iterator[str]:
    """Yield the paragraphs about one public class, function, type or constant."""
    module, node, note = definition
    yield f"## {name}"
    match node:
        case ast.ClassDef():
            yield from describe_class(module, node)
        case ast.FunctionDef():
            yield signature(module, node, name)
            yield prose(ast.get_docstring(node))
        case ast.Assign(value=value) | ast.AnnAssign(value=value):
            yield f"```python\n{variable(module, name, None, value)}\n```"
            yield prose(note)


def page_of(module: str, definition: Definition) -> str:
    if module != "treetop.api":
        return module.rpartition(".")[2]
    file = definition.module.rpartition(".")[2]
    return next((topic for topic, files in _TOPICS.items() if file in files), "helpers")


def pages() -> dict[str, str]:
    """Return the text of each page by the name of its file."""
    result = {}
    for module in public_modules():
        grouped: dict[str, dict[str, Definition]] = defaultdict(dict)
        for name in sorted(import_module(module).__all__, key=str.lower):
            definition = find(module, name)
            assert definition is not None, f"{module}.{name} is not defined in treetop"
            grouped[page_of(module, definition)][name] = definition
        for topic, contents in grouped.items():
            result[f"{topic}.md"] = "\n\n".join(page(module, topic, contents)) + "\n"
    return result


def page(module: str, topic: str, contents: dict[str, Definition]) -> Iterator[str]:
    yield "<!-- scripts/api_reference.py writes this page. Edit the docstrings, and run it. -->"
    if module == "treetop.api":
        yield f"# `{module}`: {topic}"
    else:
        yield f"# `{module}`"
        yield prose(inspect.getdoc(import_module(module)))
    yield f"This page is part of [the plugin API](../plugin-api.md). Import from `{module}`."
    yield ", ".join(f"[`{name}`](#{name.lower()})" for name in contents)
    for name, definition in contents.items():
        yield from describe(name, definition)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file_name, text in pages().items():
        (FOLDER / file_name).write_text(text, encoding="utf-8")
