"""The flags that say what a command reads: how far back, and on which hosts."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from treetop.api import Poller, UserError, View
from treetop.cli.options import CommandFunction, option_group
from treetop.cli.settings import with_runtime
from treetop.engine.config import as_duration, parse_duration
from treetop.engine.runtime import Runtime
from treetop.history.folder import HistoryFolder
from treetop.history.questions import ALL_TIME, Period, Progress, Question, Survey
from treetop.ingest.sources import Sources

if TYPE_CHECKING:
    from treetop.engine.monitor import Monitor
    from treetop.reports.scope import Scope

T = TypeVar("T")


def _check_duration(
    ctx: click.Context, parameter: click.Parameter, value: str | None
) -> str | None:
    if value:
        try:
            parse_duration(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
    return value


_source_options = option_group(
    click.option(
        "--since",
        callback=_check_duration,
        metavar="TIME",
        help="Trees active in the last 30m, 6h or 2d, since a date, or all "
        "[6h, or all with a PATH].",
    ),
    click.option(
        "--host",
        "hosts",
        metavar="HOST",
        multiple=True,
        help="Read this host over ssh, with any PATH left to it. Repeatable.",
    ),
    click.option("--local", is_flag=True, help="With --host: read this machine too."),
    click.option(
        "--ssh-config",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="A config file for ssh.",
    ),
    click.option(
        "--remote-command",
        default="treetop",
        metavar="CMD",
        help="How to start treetop on the hosts.",
    ),
)


@dataclass
class SourceOptions:
    """The values of those flags, from which it builds a monitor for any paths."""

    runtime: Runtime
    since: str | None
    hosts: Sequence[str]
    local: bool
    ssh_config: Path | None
    remote_command: str

    @property
    def reads_this_machine(self) -> bool:
        """Whether local logs are read. With `--host`, that takes `--local`."""
        return self.local or not self.hosts

    def window(self, paths: Sequence[str]) -> str:
        """How far back to read these paths, in the form that `--since` takes."""
        default = "all" if paths else self.runtime.config.since
        return self.since or default

    def monitor(self, paths: Sequence[str]) -> "Monitor":
        """A monitor of these paths, or of the usual places if there are none. It is not started."""
        since = self.window(paths)
        return self.runtime.monitor(
            _expanded(paths),
            parse_duration(since),
            pollers=self._host_pollers(since, paths),
            local=self.reads_this_machine,
        )

    def read_once(self, paths: Sequence[str]) -> View:
        """Read all that these paths hold at this moment."""
        return self.monitor_from_history(paths).read_once()

    def monitor_from_history(self, paths: Sequence[str]) -> "Monitor":
        """Like `monitor`, but it takes unchanged trees from the history.

        The history has no summaries of tools, so it is left out if the user asks for details.
        """
        monitor = self.monitor(paths)
        config = self.runtime.config
        if config.history and not config.details and HistoryFolder(self.runtime.state_dir).exists():
            from treetop.engine.stored_trees import stored_trees

            monitor.intake.stored = stored_trees(self.runtime, is_named=bool(paths))
        return monitor

    def survey(
        self,
        paths: Sequence[str],
        question: Question[T],
        period: Period = ALL_TIME,
        progress: Progress | None = None,
        open_sources: Sources | None = None,
    ) -> Survey[T]:
        """Ask a question of each tree in these paths."""
        from treetop.engine.survey import survey

        since = self.window(paths)
        return survey(
            self.runtime,
            question,
            _expanded(paths),
            since_s=parse_duration(since),
            period=period,
            pollers=self._host_pollers(since, paths),
            local=self.reads_this_machine,
            progress=progress,
            open_sources=open_sources,
        )

    def scope(self, paths: Sequence[str], period: Period = ALL_TIME) -> "Scope":
        """What a survey of these paths covers, to be put in words."""
        from treetop.reports.scope import Scope

        hosts = list(dict.fromkeys(self.hosts))
        return Scope(self.window(paths), period, paths, hosts, self.local)

    def _host_pollers(self, since: str, paths: Sequence[str]) -> list[tuple[Poller, str | None]]:
        """A poller for each host, paired with the host's name."""
        if not self.hosts:
            return []
        from treetop.ingest.remote_treetop import RemoteTreetop
        from treetop.ingest.ssh import SshHost

        if self.ssh_config is not None and not self.ssh_config.exists():
            raise UserError(f"{self.ssh_config} does not exist.")
        since = as_duration(since)
        pollers: list[tuple[Poller, str | None]] = []
        for host in dict.fromkeys(self.hosts):
            try:
                remote = RemoteTreetop(host, self.remote_command, self.ssh_config, since, paths)
            except UserError as error:
                raise click.BadParameter(str(error), param_hint="--host") from None
            self.runtime.hosts[host] = remote
            pollers.append((SshHost(remote), host))
        return pollers


def _expanded(paths: Sequence[str]) -> list[Path]:
    return [Path(os.path.expanduser(path)) for path in paths]


def with_sources(function: CommandFunction) -> CommandFunction:
    """Add the sources' and settings' flags to a command, and pass it `SourceOptions` first."""

    @_source_options
    @with_runtime
    @functools.wraps(function)
    def command(
        runtime: Runtime,
        *,
        since: str | None,
        hosts: Sequence[str],
        local: bool,
        ssh_config: Path | None,
        remote_command: str,
        **options: Any,
    ) -> Any:
        sources = SourceOptions(runtime, since, hosts, local, ssh_config, remote_command)
        return function(sources, **options)

    return command
