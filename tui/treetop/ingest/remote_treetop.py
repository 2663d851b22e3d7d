"""Builds the ssh commands that start treetop on another host, and explains why one failed."""

import re
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from treetop.api import UserError, printable

_SSH_OPTIONS = (
    "BatchMode=yes",
    # The user's other sessions would end with a master of ours. An existing one is still used.
    "ControlMaster=no",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
)
_HOST_NAME = re.compile(r"[\w\[][\w.@:%+/\[\]-]*")
_COMMAND_TIMEOUT_S = 30.0
_ERROR_PREFIX = "treetop: "

# Exit statuses: ssh's own, a shell's for a command that it cannot run, and click's for bad usage.
_SSH_FAILED = 255
_COMMAND_NOT_RUN = (126, 127)
_WRONG_USAGE = 2


class Failure(NamedTuple):
    """Why a link is down: a status for the header, and a sentence that says what to do."""

    status: str
    advice: str
    retry_soon: bool = False
    """Only for a cause that may pass by itself: many refused logins get an address banned."""


NO_SSH = Failure("no ssh", "ssh cannot be started; install the OpenSSH client")


@dataclass(frozen=True)
class RemoteTreetop:
    """How to start treetop on one host, and what it is to read there. Any thread may use it.

    Creating one raises UserError if ssh could take `host` for an option.
    """

    host: str
    remote_command: str
    ssh_config: Path | None
    since: str
    paths: Sequence[str]

    def __post_init__(self) -> None:
        host = self.host
        if not _HOST_NAME.fullmatch(host) or "@-" in host or "/-" in host:
            raise UserError(
                f"{host!r} is no host name; give one as you would to ssh, such as user@build1."
            )

    def command(self, arguments: Sequence[str]) -> list[str]:
        """Return the ssh command for a subcommand of treetop, with `--since` and the paths."""
        name, *rest = arguments
        if "--" not in rest:
            rest.append("--")
        words = [self.remote_command, shlex.join([name, "--since", self.since, *rest])]
        words += map(_quote_path, self.paths)

        command = ["ssh", "-T"]
        if self.ssh_config is not None:
            command += ["-F", str(self.ssh_config)]
        for option in _SSH_OPTIONS:
            command += ["-o", option]
        return [*command, "--", self.host, " ".join(words)]

    def run(self, arguments: Sequence[str]) -> str:
        """Run a subcommand to its end and return its output, or raise UserError."""
        try:
            result = subprocess.run(
                self.command(arguments),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_COMMAND_TIMEOUT_S,
                # In a session of its own, ssh cannot prompt on the terminal that we draw on.
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            cause = f"no answer came within {_COMMAND_TIMEOUT_S:g} s, so the outcome is unknown"
        except OSError:
            cause = NO_SSH.advice
        except ValueError:
            cause = "an argument has a character that no command line can hold"
        else:
            if result.returncode == 0:
                return result.stdout
            cause = self._explain(arguments[0], result.returncode, result.stderr)
        raise UserError(printable(f"{self.host}: {cause.rstrip('.')}."))

    def _explain(self, name: str, exit_status: int, stderr: str) -> str:
        # A release that lacks the command takes its name for a path to monitor.
        if "Usage: treetop top " in stderr or f"{_ERROR_PREFIX}{name} does not exist." in stderr:
            return f"its treetop has no `{name}` command; upgrade treetop there"
        last_line = _last_line(stderr)
        if last_line.startswith(_ERROR_PREFIX):
            return last_line.removeprefix(_ERROR_PREFIX)
        return explain_failed_start(self.host, exit_status, stderr).advice


def _quote_path(path: str) -> str:
    """Quote a path, but leave a leading `~/` for the remote shell to expand."""
    if path.startswith("~/"):
        return "~/" + shlex.quote(path.removeprefix("~/"))
    return shlex.quote(path)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()


def explain_failed_start(host: str, exit_status: int, stderr: str) -> Failure:
    """Say why ssh ended before the host's treetop had answered."""
    cause = _last_line(stderr).rstrip(".") or f"exit status {exit_status}"
    if exit_status in _COMMAND_NOT_RUN:
        advice = "treetop was not found there; install it, or give its path with --remote-command"
        return Failure("no treetop", advice)
    if exit_status == _SSH_FAILED and "Permission denied" in stderr:
        advice = (
            f"ssh's key was refused; check that `ssh {host}` logs in without a password "
            "(ssh-add, ssh-copy-id)"
        )
        return Failure("key refused", advice)
    if "Host key verification failed" in stderr:
        advice = f"its host key is unknown or has changed; run `ssh {host}` once and check it"
        return Failure("unknown host key", advice)
    if exit_status == _SSH_FAILED:
        advice = f"cannot be reached ({cause}); check `ssh {host}`"
        return Failure("unreachable", advice, retry_soon=True)
    if exit_status == _WRONG_USAGE:
        advice = f"its treetop does not understand this one ({cause}); upgrade treetop there"
        return Failure("version gap", advice)
    advice = f"the remote command ended ({cause}); check --remote-command and the paths there"
    return Failure("failed", advice)
