"""Adds the reading options to a plugin's command that is marked with `with_reading`."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click

from treetop.api import Context, View
from treetop.api._reading import wants_reading
from treetop.cli.options import paths_argument
from treetop.cli.sources import SourceOptions, with_sources
from treetop.engine.runtime import PluginContext


@dataclass(frozen=True)
class _Reading:
    """Implements `Reading`, where its attributes and methods are documented."""

    context: Context
    paths: Sequence[str]
    sources: SourceOptions

    @property
    def since(self) -> str:
        return self.sources.window(self.paths)

    def read(self) -> View:
        return self.sources.read_once(self.paths)


def add_reading_options(command: click.Command, plugin_name: str) -> click.Command:
    """Return a copy of the command with the options, or the command itself if it wants none."""
    function = command.callback
    if function is None or not wants_reading(function):
        return command

    @click.command()
    @paths_argument
    @with_sources
    def reader(sources: SourceOptions, paths: tuple[str, ...], **options: Any) -> Any:
        context = PluginContext(sources.runtime, plugin_name)
        return function(_Reading(context, paths, sources), **options)

    extended = copy.copy(command)
    extended.params = [*command.params, *reader.params]
    extended.callback = reader.callback
    return extended
