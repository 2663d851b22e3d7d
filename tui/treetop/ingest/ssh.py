"""Follows another host by running `treetop events --follow` there, over the user's own ssh."""

import logging
import os
import re
import selectors
import shlex
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from treetop.api import Event, Poller, Problem, UserError
from treetop.ingest.remote_stream import RemoteStream, VersionGap

logger = logging.getLogger(__name__)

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
_FIRST_RETRY_S = 0.5
_LONGEST_RETRY_S = 30.0
# The remote end writes every two seconds, even when nothing happens.
_MAX_SILENCE_S = 25.0
_READ_BYTES = 2**20
_KEPT_STDERR_BYTES = 4096

# Exit statuses: ssh's own, a shell's for a command that it cannot run, and click's for bad usage.
_SSH_FAILED = 255
_COMMAND_NOT_RUN = (126, 127)
_WRONG_USAGE = 2


def ssh_command(
    host: str, remote_command: str, arguments: Sequence[str], ssh_config: Path | None
) -> list[str]:
    """The command that follows a host. Raises UserError if ssh could take `host` for an option."""
    if not _HOST_NAME.fullmatch(host) or "@-" in host or "/-" in host:
        raise UserError(
            f"{host!r} is no host name; give one as you would to ssh, such as user@build1."
        )
    command = ["ssh", "-T"]
    if ssh_config is not None:
        command += ["-F", str(ssh_config)]
    for option in _SSH_OPTIONS:
        command += ["-o", option]
    quoted = [_quote_for_remote_shell(argument) for argument in arguments]
    return [*command, "--", host, " ".join([remote_command, "events", "--follow", *quoted])]


def _quote_for_remote_shell(argument: str) -> str:
    """Quote an argument, but leave a leading `~/` for the remote shell to expand."""
    if argument.startswith("~/"):
        return "~/" + shlex.quote(argument.removeprefix("~/"))
    return shlex.quote(argument)


class _Failure(NamedTuple):
    """Why a link is down: a status for the header, and a sentence that says what to do."""

    status: str
    advice: str
    retry_soon: bool = False
    """Only for a cause that may pass by itself: many refused logins get an address banned."""


class SshHost(Poller):
    """Owns the ssh process for one host, and starts another when it ends or falls silent.

    Only its poller's thread calls it. Other threads read `status`.
    """

    # `poll` itself waits for data.
    interval_s = 0.0
    timeout_s = 30.0

    def __init__(self, host: str, command: Sequence[str]) -> None:
        self.name = host
        self.status = "connecting"
        self.caught_up = False
        self._command = command
        self._stream = RemoteStream(host)
        self._process: subprocess.Popen[bytes] | None = None
        self._open_pipes = selectors.DefaultSelector()
        self._stderr = b""
        self._failure: _Failure | None = None
        self._last_output_at = 0.0
        self._retry_at = 0.0
        self._retry_delay_s = _FIRST_RETRY_S

    def poll(self) -> Iterator[Event | Problem]:
        if self._process is None and time.monotonic() >= self._retry_at:
            self._connect()
        if self._process is None:
            time.sleep(0.1)
        else:
            yield from self._receive(self._process)

        if self._failure is not None:
            yield Problem(self._failure.advice, f"host {self.name}")
        else:
            yield from self._stream.problems()

    def close(self) -> None:
        process = self._process
        self._process = None
        for key in list(self._open_pipes.get_map().values()):
            self._open_pipes.unregister(key.fileobj)
        if process is not None:
            # Leaving the block closes the pipes and reaps the process.
            with process:
                process.kill()

    def _connect(self) -> None:
        logger.debug("Connecting to %s.", self.name)
        try:
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                # In a session of its own, ssh cannot prompt on the terminal that we draw on.
                start_new_session=True,
            )
        except OSError:
            logger.exception("ssh could not be started.")
            self._fail(_Failure("no ssh", "ssh cannot be started; install the OpenSSH client"))
            return
        for pipe in (self._process.stdout, self._process.stderr):
            assert pipe is not None
            self._open_pipes.register(pipe, selectors.EVENT_READ)
        self._stderr = b""
        self._last_output_at = time.monotonic()
        self._stream.restart()

    def _receive(self, process: subprocess.Popen[bytes]) -> Iterator[Event]:
        """Yield the events that arrive in the next moment, and update the link's status."""
        output = self._read_pipes(process)
        try:
            yield from self._stream.feed(output, time.time())
        except VersionGap as gap:
            self._fail(_Failure("version gap", str(gap)))
            return

        if self._stream.in_sync:
            self._mark_connected()
        if not self._open_pipes.get_map():
            self._fail(self._explain_exit(process.wait()))
        elif time.monotonic() - self._last_output_at > _MAX_SILENCE_S:
            advice = f"nothing has come for {_MAX_SILENCE_S:g} s; reconnecting"
            self._fail(_Failure("reconnecting", advice, retry_soon=True))

    def _read_pipes(self, process: subprocess.Popen[bytes]) -> bytes:
        """Return what ssh has written to standard output, and keep the end of its errors."""
        output = b""
        for key, _ in self._open_pipes.select(timeout=0.2):
            data = os.read(key.fd, _READ_BYTES)
            if not data:
                self._open_pipes.unregister(key.fileobj)
            elif key.fileobj is process.stderr:
                self._stderr = (self._stderr + data)[-_KEPT_STDERR_BYTES:]
            else:
                self._last_output_at = time.monotonic()
                output = data
        return output

    def _mark_connected(self) -> None:
        self.status = "connected"
        self.caught_up = True
        self._failure = None
        self._retry_delay_s = _FIRST_RETRY_S

    def _fail(self, failure: _Failure) -> None:
        """End the link, and set the time of the next attempt."""
        logger.warning("Host %s: %s", self.name, failure.advice)
        self.close()
        self.status = failure.status
        self._failure = failure
        # A command that reads once must not wait for this host any longer.
        self.caught_up = True
        delay_s = self._retry_delay_s if failure.retry_soon else _LONGEST_RETRY_S
        self._retry_at = time.monotonic() + delay_s
        self._retry_delay_s = min(_LONGEST_RETRY_S, self._retry_delay_s * 2)

    def _explain_exit(self, exit_status: int) -> _Failure:
        if self._stream.in_sync:
            advice = "the link dropped, so its figures stand still; reconnecting"
            return _Failure("reconnecting", advice, retry_soon=True)
        return _explain_failed_start(self.name, exit_status, self._stderr.decode(errors="replace"))


def _explain_failed_start(host: str, exit_status: int, stderr: str) -> _Failure:
    """Say why ssh ended before the host had sent its history."""
    last_line = stderr.strip().rpartition("\n")[2]
    cause = last_line.strip().rstrip(".") or f"exit status {exit_status}"
    if exit_status in _COMMAND_NOT_RUN:
        advice = "treetop was not found there; install it, or give its path with --remote-command"
        return _Failure("no treetop", advice)
    if exit_status == _SSH_FAILED and "Permission denied" in stderr:
        advice = (
            f"ssh's key was refused; check that `ssh {host}` logs in without a password "
            "(ssh-add, ssh-copy-id)"
        )
        return _Failure("key refused", advice)
    if "Host key verification failed" in stderr:
        advice = f"its host key is unknown or has changed; run `ssh {host}` once and check it"
        return _Failure("unknown host key", advice)
    if exit_status == _SSH_FAILED:
        advice = f"cannot be reached ({cause}); check `ssh {host}`"
        return _Failure("unreachable", advice, retry_soon=True)
    if exit_status == _WRONG_USAGE:
        advice = f"its treetop does not understand this one ({cause}); upgrade treetop there"
        return _Failure("version gap", advice)
    advice = f"the remote command ended ({cause}); check --remote-command and the paths there"
    return _Failure("failed", advice)
