"""Follows another host's agents by running `treetop events --follow` there, over the user's own ssh."""

import os
import re
import selectors
import shlex
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from treetop.api import Event, Poller, Problem, UserError
from treetop.ingest.remote_stream import RemoteStream, VersionGap

_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
)
_HOST = re.compile(r"[\w\[][\w.@:%+/\[\]-]*")
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.5, 30.0
# The remote end speaks every two seconds, even with nothing to say.
_SILENCE_S = 25.0
_READ_BYTES = 2**20


def ssh_command(
    host: str, remote: str, arguments: Sequence[str], ssh_config: Path | None
) -> list[str]:
    if not _HOST.fullmatch(host) or "@-" in host or "/-" in host:
        raise UserError(
            f"{host!r} is no host name; give one as you would to ssh, such as user@build1."
        )
    options = [word for option in _OPTIONS for word in ("-o", option)]
    config = ["-F", str(ssh_config)] if ssh_config else []
    quoted = (
        "~/" + shlex.quote(each[2:]) if each.startswith("~/") else shlex.quote(each)
        for each in arguments
    )
    return [
        "ssh",
        "-T",
        *config,
        *options,
        "--",
        host,
        " ".join([remote, "events", "--follow", *quoted]),
    ]


class SshHost(Poller):
    interval_s = 0.0
    timeout_s = 30.0

    def __init__(self, host: str, command: Sequence[str]) -> None:
        self.name, self._command = host, command
        self.status, self.caught_up = "connecting", False
        self._stream = RemoteStream(host)
        self._process: subprocess.Popen[bytes] | None = None
        self._selector = selectors.DefaultSelector()
        self._errors = b""
        self._failure: str | None = None
        self._wait_s, self._retry_at, self._heard_at = _FIRST_WAIT_S, 0.0, 0.0

    def poll(self) -> Iterator[Event | Problem]:
        if self._process is None and time.monotonic() >= self._retry_at:
            self._connect()
        if self._process is None:
            time.sleep(0.1)
        else:
            yield from self._receive(self._process)
        yield from (
            [Problem(self._failure, f"host {self.name}")]
            if self._failure
            else self._stream.problems
        )

    def close(self) -> None:
        process, self._process = self._process, None
        for key in list(self._selector.get_map().values()):
            self._selector.unregister(key.fileobj)
        if process is not None:
            with process:
                process.kill()

    def _connect(self) -> None:
        try:
            # In a session of its own, ssh cannot prompt on the terminal that the screen is drawn on.
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except OSError:
            self._fail("no ssh", "ssh cannot be started; install the OpenSSH client")
            return
        for stream in filter(None, (self._process.stdout, self._process.stderr)):
            self._selector.register(stream, selectors.EVENT_READ)
        self._errors, self._heard_at = b"", time.monotonic()
        self._stream.restart()

    def _receive(self, process: subprocess.Popen[bytes]) -> Iterator[Event]:
        for key, _ in self._selector.select(0.2):
            if not (data := os.read(key.fd, _READ_BYTES)):
                self._selector.unregister(key.fileobj)
            elif key.fileobj is process.stderr:
                self._errors = (self._errors + data)[-4096:]
            else:
                self._heard_at = time.monotonic()
                try:
                    yield from self._stream.feed(data, time.time())
                except VersionGap as gap:
                    self._fail("version gap", str(gap))
                    return
        if self._stream.in_sync:
            self.status, self.caught_up, self._failure, self._wait_s = (
                "connected",
                True,
                None,
                _FIRST_WAIT_S,
            )
        if not self._selector.get_map():
            self._fail(
                *_diagnose(
                    self.name,
                    process.wait(),
                    self._errors.decode(errors="replace"),
                    self._stream.in_sync,
                )
            )
        elif time.monotonic() - self._heard_at > _SILENCE_S:
            self._fail("reconnecting", f"nothing has come for {_SILENCE_S:g} s; reconnecting")

    def _fail(self, status: str, advice: str) -> None:
        self.close()
        self.status, self._failure, self.caught_up = status, advice, True
        # Many refused logins in a row get an address banned.
        wait_s = self._wait_s if status in ("reconnecting", "unreachable") else _LONGEST_WAIT_S
        self._retry_at, self._wait_s = (
            time.monotonic() + wait_s,
            min(_LONGEST_WAIT_S, self._wait_s * 2),
        )


def _diagnose(host: str, exit_status: int, errors: str, was_connected: bool) -> tuple[str, str]:
    """A status, and a sentence that says what to do."""
    last = errors.strip().rpartition("\n")[2].strip().rstrip(".") or f"exit status {exit_status}"
    if was_connected:
        return "reconnecting", "the link dropped, so its figures stand still; reconnecting"
    if exit_status in (126, 127):
        return (
            "no treetop",
            "treetop was not found there; install it, or give its path with --remote-command",
        )
    if exit_status == 255 and "Permission denied" in errors:
        return (
            "key refused",
            f"ssh's key was refused; check that `ssh {host}` logs in without a password (ssh-add, ssh-copy-id)",
        )
    if "Host key verification failed" in errors:
        return (
            "unknown host key",
            f"its host key is unknown or has changed; run `ssh {host}` once and check it",
        )
    if exit_status == 255:
        return "unreachable", f"cannot be reached ({last}); check `ssh {host}`"
    if exit_status == 2:
        return (
            "version gap",
            f"its treetop does not understand this one ({last}); upgrade treetop there",
        )
    return (
        "failed",
        f"the remote command ended ({last}); check --remote-command and the paths there",
    )
