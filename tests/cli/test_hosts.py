"""Several hosts in one view, through a real sshd on loopback."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.cli import TREETOP, eventually, free_port, pick, run, snapshot
from tests.support.events import T0, append, call, flying, settle, write
from tests.support.truth import copy_of
from treetop.api import Call
from treetop.cli.sources import SourceOptions
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.ingest.remote_stream import RemoteStream

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
FIGURES = ("calls", "tool_calls", "input", "output", "cost_usd")


class Link:
    """A TCP relay that the test can cut."""

    def __init__(self, target_port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.up, self._sockets = self._listener.getsockname()[1], True, []
        threading.Thread(target=self._accept, args=(target_port,), daemon=True).start()

    def cut(self):
        self.up = False
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self, target_port):
        while near := self._listener.accept()[0]:
            if not self.up:
                near.close()
                continue
            far = socket.create_connection(("127.0.0.1", target_port))
            self._sockets += [near, far]
            for pair in ((near, far), (far, near)):
                threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


@contextmanager
def sshd(folder, home):
    """Its sessions get `home` as their HOME, and print a banner."""
    port = free_port()
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": folder / "host_key",
        "AuthorizedKeysFile": folder / "key.pub",
        "PidFile": "none",
        "StrictModes": "no",
        "UsePAM": "no",
        "PermitUserRC": "no",
        "PasswordAuthentication": "no",
        "KbdInteractiveAuthentication": "no",
        "SetEnv": f"HOME={home}",
        "ForceCommand": 'cd "$HOME"; printf "Welcome!\\n{no newline"; eval "$SSH_ORIGINAL_COMMAND"',
    }
    config = folder / f"sshd_config_{port}"
    config.write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    with subprocess.Popen(
        [SSHD, "-D", "-e", "-f", config], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert any("listening" in line for line in process.stderr)
            threading.Thread(target=process.stderr.readlines, daemon=True).start()
            yield port
        finally:
            process.kill()


@pytest.fixture
def hosts(tmp_path):
    """`one` and `two`, of which `two` lies behind a link that can be cut; and `locked` and `down`."""
    if SSHD is None or not shutil.which("ssh"):
        pytest.skip("OpenSSH's server is not installed")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    for name in ("host_key", "key", "other_key"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True
        )
    one, two = (
        copy_of("codex/fanout", tmp_path / "one"),
        copy_of("claude-code/fanout", tmp_path / "two"),
    )
    with sshd(tmp_path, one) as first, sshd(tmp_path, two) as second:
        link = Link(second)
        entries = (
            ("one", first, "key"),
            ("two", link.port, "key"),
            ("locked", first, "other_key"),
            ("down", 1, "key"),
        )
        common = "HostName 127.0.0.1\nIdentitiesOnly yes\nIdentityAgent none\nStrictHostKeyChecking accept-new\n"
        (tmp_path / "ssh_config").write_text(
            "".join(
                f"Host {name}\nPort {port}\nIdentityFile {tmp_path / key}\n"
                for name, port, key in entries
            )
            + f"Host *\n{common}UserKnownHostsFile {tmp_path}/known_hosts\n"
        )
        yield link


def flags(tmp_path, *names, remote=TREETOP):
    named = [word for name in names for word in ("--host", name)]
    return (
        *named,
        "--since",
        "all",
        "--ssh-config",
        tmp_path / "ssh_config",
        "--remote-command",
        shlex.join(remote),
    )


def test_two_hosts_give_the_totals_of_the_two_local_snapshots(hosts, tmp_path):
    remote = snapshot(*flags(tmp_path, "one", "two"))
    assert (remote["problems"], {agent["host"] for agent in remote["agents"]}) == (
        [],
        {"one", "two"},
    )
    assert remote["totals"] == snapshot(tmp_path / "one", tmp_path / "two")["totals"]


def test_a_link_that_is_cut_comes_back_and_counts_nothing_twice(hosts, tmp_path):
    log = write(tmp_path / "two/run.treetop.jsonl", call(), call(id="stand-in"), flying(id="later"))
    reading = SourceOptions(
        Runtime(Config()),
        "all",
        ["one", "two"],
        False,
        tmp_path / "ssh_config",
        shlex.join(TREETOP),
    )
    monitor = reading.monitor([])

    def agrees():
        totals, local = (
            settle(monitor).totals(),
            snapshot(tmp_path / "one", tmp_path / "two")["totals"],
        )
        return tuple(getattr(totals, name) for name in FIGURES) == pytest.approx(
            pick(local, *FIGURES)
        )

    try:
        eventually(agrees)
        hosts.cut()
        eventually(lambda: dict(settle(monitor).links)["two"] != "connected")
        assert dict(monitor.view.links)["one"] == "connected"
        write(log, call(id="later", output=777), Call(id="stand-in", withdrawn=True))
        hosts.up = True
        eventually(agrees)
        eventually(
            lambda: not settle(monitor).problems and dict(monitor.view.links)["two"] == "connected"
        )
    finally:
        monitor.stop()


def test_a_host_that_fails_says_what_to_do_while_the_others_carry_on(hosts, tmp_path):
    seen = snapshot(*flags(tmp_path, "locked", "down", "one"))
    assert seen["totals"]["calls"] == snapshot(tmp_path / "one")["totals"]["calls"]
    assert "ssh-copy-id" in seen["problems"][0]["message"]
    assert "check `ssh down`" in seen["problems"][1]["message"]


@pytest.mark.parametrize(
    ("remote", "advice"),
    [
        (["no-such-treetop"], "install it, or give its path with --remote-command"),
        (["sh", "-c", 'echo \'{"type":"header","schema":9}\''], "upgrade treetop here"),
        (["sh", "-c", "echo 'No such option' >&2; exit 2"], "upgrade treetop there"),
    ],
)
def test_a_missing_or_different_remote_treetop(remote, advice, hosts, tmp_path):
    assert advice in snapshot(*flags(tmp_path, "one", remote=remote))["problems"][0]["message"]


def test_a_path_is_left_to_the_host_whatever_its_name(hosts, tmp_path):
    append(tmp_path / "one/a b;$(x)/r.treetop.jsonl", {"type": "agent", "id": "far"})
    assert [agent["id"] for agent in snapshot("~/a b;$(x)", *flags(tmp_path, "one"))["agents"]] == [
        "far"
    ]


@pytest.mark.parametrize("host", ["-oProxyCommand=true", "me@-oX", "a b", "a;b", ""])
def test_a_host_name_cannot_act_as_an_option(host):
    assert "is no host name" in run("snapshot", f"--host={host}", status=2).stderr


def test_a_skewed_clock_does_not_distort_elapsed_time():
    lines = [
        {"type": "header", "schema": 1, "ids": "global"},
        {"type": "sync", "at": T0 + 3600, "loaded": True},
        {"type": "call", "id": "c", "agent": "w", "started": T0 + 3590},
    ]
    data = b"".join(json.dumps(line, separators=(",", ":")).encode() + b"\n" for line in lines)
    assert [event.started for event in RemoteStream("far").feed(data, T0)] == [T0 - 10]
