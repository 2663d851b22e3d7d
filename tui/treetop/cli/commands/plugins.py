"""`treetop plugins` and `treetop plugins new`."""

import re
from pathlib import Path
from string import Template
from typing import Any

import click

from treetop.api import API_VERSION, UserError, printable
from treetop.cli import options, output
from treetop.cli.settings import with_runtime
from treetop.engine.runtime import Runtime
from treetop.ingest.faults import describe
from treetop.ingest.plugins import Plugin, installed
from treetop.reports.snapshot import SCHEMA

_TEMPLATE_FOLDER = Path(__file__).parent.with_name("plugin_template")
# Each template, and the path in the new plugin that it is written to.
_LOG_TEMPLATES = {
    "pyproject.toml.txt": "pyproject.toml",
    "README.md.txt": "README.md",
    "provider.py.txt": "$module.py",
    "test_provider.py.txt": "tests/test_provider.py",
    "sample.jsonl.txt": "tests/logs/run.$name.jsonl",
    "expected.json.txt": "tests/expected.json",
}
_STORE_TEMPLATES = {
    "pyproject.toml.txt": "pyproject.toml",
    "store/README.md.txt": "README.md",
    "store/provider.py.txt": "$module.py",
    "store/test_provider.py.txt": "tests/test_provider.py",
    "store/sample.sql.txt": "tests/sample.sql",
    "expected.json.txt": "tests/expected.json",
}
_PLUGIN_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")
# These would clash with treetop's own distribution, packages and file names.
_RESERVED_NAMES = ("tui", "plugins", "treetop")


@options.hidden_options("--no-history", "--details")
@click.group("plugins", invoke_without_command=True)
@options.json_option
@with_runtime
def command(runtime: Runtime, as_json: bool) -> None:
    """List the plugins, or start a new one."""
    if click.get_current_context().invoked_subcommand:
        return
    runtime.plugins.call_every_hook()
    plugins = [_plugin_json(plugin) for plugin in runtime.plugins.all.values()]
    if as_json:
        output.print_json({"schema": SCHEMA, "api_version": API_VERSION, "plugins": plugins})
    else:
        _print_table(runtime, plugins)


def _plugin_json(plugin: Plugin) -> dict[str, Any]:
    distribution = plugin.point.dist
    return {
        "name": plugin.point.name,
        "distribution": distribution.name if distribution else None,
        "version": distribution.version if distribution else None,
        "hooks": [hook.removeprefix("treetop_") for hook in plugin.hooks],
        "state": printable(plugin.state),
    }


def _print_table(runtime: Runtime, plugins: list[dict[str, Any]]) -> None:
    from treetop.reports.lines import table

    titles = ["PLUGIN", "FROM", "VERSION", "HOOKS", "STATE"]
    rows = []
    for plugin in plugins:
        cells = [
            plugin["name"],
            plugin["distribution"] or "",
            plugin["version"] or "",
            ", ".join(plugin["hooks"]),
            plugin["state"],
        ]
        rows.append([output.unstyled(cell) for cell in cells])
    output.print_lines(runtime, table(titles, rows, left=len(titles)))


@command.command()
@click.argument("name")
@click.option("--store", is_flag=True, help="Read a SQLite database, and not a log file.")
def new(name: str, store: bool) -> None:
    """Write a provider plugin, with tests that pass, into the folder treetop-NAME."""
    name = _new_plugin_name(name)
    folder = Path(f"treetop-{name}")
    try:
        _write_plugin(folder, name, _STORE_TEMPLATES if store else _LOG_TEMPLATES)
    except OSError as error:
        raise UserError(f"{folder} cannot be written: {describe(error)}.") from None
    click.echo(f"Wrote {folder}. Its README.md says how to test it and see it on the screen.")


def _new_plugin_name(typed: str) -> str:
    """Turn what the user typed, such as `My Agent`, into a name that is valid and free."""
    name = re.sub(r"[\s_]+", "-", typed.strip().lower())
    name = name.removeprefix("treetop-")
    if not _PLUGIN_NAME.fullmatch(name):
        message = "use letters, digits and dashes, as in my-agent"
        raise click.BadParameter(message, param_hint="NAME")
    if name in _RESERVED_NAMES or any(point.name == name for point in installed()):
        raise UserError(f"The name {name} is taken; choose another.")
    return name


def _write_plugin(folder: Path, name: str, templates: dict[str, str]) -> None:
    values = {"name": name, "module": folder.name.replace("-", "_"), "api_version": API_VERSION}
    folder.mkdir()
    for template_name, target in templates.items():
        template = Template((_TEMPLATE_FOLDER / template_name).read_text("utf-8"))
        path = folder / Template(target).substitute(values)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(template.substitute(values), "utf-8")
