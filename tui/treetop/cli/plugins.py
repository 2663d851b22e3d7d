import re
from pathlib import Path
from string import Template

import click

from treetop.api import API_VERSION, UserError, printable
from treetop.cli import options, output
from treetop.engine.runtime import Runtime
from treetop.ingest.plugins import installed
from treetop.reports.snapshot import SCHEMA

_TEMPLATES = Path(__file__).with_name("plugin_template")
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "provider.py": "$module.py",
    "test_provider.py": "tests/test_provider.py",
    "sample.jsonl": "tests/logs/run.$name.jsonl",
    "expected.json": "tests/expected.json",
}


@click.group("plugins", invoke_without_command=True)
@options.json_option
@options.with_runtime
def command(runtime: Runtime, as_json: bool) -> None:
    """List the plugins, or start a new one."""
    if click.get_current_context().invoked_subcommand:
        return
    runtime.plugins.call_every_hook()
    plugins = [
        {
            "name": name,
            "distribution": plugin.point.dist and plugin.point.dist.name,
            "version": plugin.point.dist and plugin.point.dist.version,
            "hooks": [hook.removeprefix("treetop_") for hook in plugin.hooks],
            "state": printable(plugin.state),
        }
        for name, plugin in runtime.plugins.all.items()
    ]
    if as_json:
        output.print_json({"schema": SCHEMA, "api_version": API_VERSION, "plugins": plugins})
        return
    from treetop.reports.lines import table

    rows = [
        [
            [(", ".join(value) if isinstance(value, list) else str(value or ""), "")]
            for value in plugin.values()
        ]
        for plugin in plugins
    ]
    output.print_lines(
        runtime, table(["PLUGIN", "FROM", "VERSION", "HOOKS", "STATE"], rows, left=5)
    )


@command.command()
@click.argument("name")
def new(name: str) -> None:
    """Write a provider plugin, with tests that pass, into the folder treetop-NAME."""
    name = re.sub(r"[\s_]+", "-", name.strip().lower()).removeprefix("treetop-")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name):
        raise click.BadParameter(
            "use letters, digits and dashes, as in my-agent", param_hint="NAME"
        )
    if name in {"tui", "plugins", "treetop", *(point.name for point in installed())}:
        raise UserError(f"The name {name} is taken; choose another.")
    folder = Path(f"treetop-{name}")
    words = {"name": name, "module": folder.name.replace("-", "_"), "api_version": API_VERSION}
    try:
        folder.mkdir()
        for template, target in _FILES.items():
            path = folder / Template(target).substitute(words)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(
                Template((_TEMPLATES / f"{template}.txt").read_text("utf-8")).substitute(words),
                "utf-8",
            )
    except OSError as error:
        raise UserError(f"{folder} cannot be written: {(error.strerror or '').lower()}.") from None
    click.echo(f"Wrote {folder}. Its README.md says how to test it and see it on the screen.")
