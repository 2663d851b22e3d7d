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

from tests.support.cli import TREETOP, eventually, free_port, pick, run, snapshot, spawned
from tests.support.events import append, call, flying, settle, write
from tests.support.truth import copy_of
from treetop.api import Call
from treetop.cli.sources import SourceOptions
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
FIGURES = ("calls", "tool_calls", "input", "output", "cost_usd")
SSH_CONFIG = """
Host one
    Port {first_port}
    IdentityFile {folder}/key
Host two
    Port {relay_port}
    IdentityFile {folder}/key
Host locked
    Port {first_port}
    IdentityFile {folder}/other_key
Host down
    Port {closed_port}
    IdentityFile {folder}/key
Host *
    HostName 127.0.0.1
    IdentitiesOnly yes
    IdentityAgent none
    StrictHostKeyChecking accept-new
    UserKnownHostsFile {folder}/known_hosts
"""
SSHD_CONFIG = r"""
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/key.pub
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
PasswordAuthentication no
KbdInteractiveAuthentication no
SetEnv HOME={home}
ForceCommand cd "$HOME"; printf "Welcome!\n{{no newline"; eval "$SSH_ORIGINAL_COMMAND"
"""


class Relay:
    """Forwards TCP connections to a port, until the test cuts it."""

    def __init__(self, target_port):
        self._target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._is_up = True
        self._connections = []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._is_up = False
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def restore(self):
        self._is_up = True

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            if not self._is_up:
                client.close()
                continue
            server = socket.create_connection(("127.0.0.1", self._target_port))
            self._connections += [client, server]
            threading.Thread(target=self._copy, args=(client, server), daemon=True).start()
            threading.Thread(target=self._copy, args=(server, client), daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


@contextmanager
def sshd(folder, home):
    """Run a server whose logins get `home` as their HOME and print a banner. Yields its port."""
    port = free_port()
    config = folder / f"sshd_config_{port}"
    config.write_text(SSHD_CONFIG.format(port=port, folder=folder, home=home))
    command = [SSHD, "-D", "-e", "-f", config]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("listening" in line for line in process.stderr)
            # Keep reading its log, or it would block once the pipe is full.
            threading.Thread(target=process.stderr.readlines, daemon=True).start()
            yield port
        finally:
            process.kill()


@pytest.fixture
def hosts(tmp_path):
    """Sets up four hosts, and yields the relay that `two` lies behind.

    `one` and `two` have logs, `locked` refuses our key, and nothing listens on `down`.
    """
    if SSHD is None or not shutil.which("ssh"):
        pytest.skip("OpenSSH's server is not installed")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    for name in ("host_key", "key", "other_key"):
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name]
        subprocess.run(keygen, check=True)
    first_home = copy_of("codex/fanout", tmp_path / "one")
    second_home = copy_of("claude-code/fanout", tmp_path / "two")
    with sshd(tmp_path, first_home) as first_port, sshd(tmp_path, second_home) as second_port:
        relay = Relay(second_port)
        config = SSH_CONFIG.format(
            folder=tmp_path, first_port=first_port, relay_port=relay.port, closed_port=free_port()
        )
        (tmp_path / "ssh_config").write_text(config)
        yield relay


def host_flags(tmp_path, *names, remote_command=TREETOP):
    flags = ["--since", "all", "--ssh-config", tmp_path / "ssh_config"]
    flags += ["--remote-command", shlex.join(remote_command)]
    for name in names:
        flags += ["--host", name]
    return flags


def test_two_hosts_give_the_totals_of_the_two_local_snapshots(hosts, tmp_path):
    remote = snapshot(*host_flags(tmp_path, "one", "two"))
    assert remote["problems"] == []
    assert {agent["host"] for agent in remote["agents"]} == {"one", "two"}
    assert remote["totals"] == snapshot(tmp_path / "one", tmp_path / "two")["totals"]


def test_a_link_that_is_cut_comes_back_and_counts_nothing_twice(hosts, tmp_path):
    log = write(tmp_path / "two/run.treetop.jsonl", call(), call(id="stand-in"), flying(id="later"))
    sources = SourceOptions(
        Runtime(Config()),
        since="all",
        hosts=["one", "two"],
        local=False,
        ssh_config=tmp_path / "ssh_config",
        remote_command=shlex.join(TREETOP),
    )
    monitor = sources.monitor([])

    def agrees_with_a_local_read():
        remote = settle(monitor).totals()
        local = snapshot(tmp_path / "one", tmp_path / "two")["totals"]
        remote_figures = tuple(getattr(remote, name) for name in FIGURES)
        return remote_figures == pytest.approx(pick(local, *FIGURES))

    def is_connected(host):
        return dict(settle(monitor).links)[host] == "connected"

    try:
        eventually(agrees_with_a_local_read)
        hosts.cut()
        eventually(lambda: not is_connected("two"))
        assert is_connected("one")

        write(log, call(id="later", output=777), Call(id="stand-in", withdrawn=True))
        hosts.restore()
        eventually(agrees_with_a_local_read)
        eventually(lambda: is_connected("two") and not monitor.view.problems)
    finally:
        monitor.stop()


def share_connections(tmp_path):
    """Switch on connection sharing, and return the start of an ssh command that uses it."""
    config = tmp_path / "ssh_config"
    # A socket's path must be short, so it is given relative to the current folder.
    config.write_text(config.read_text() + "    ControlMaster auto\n    ControlPath master\n")
    return ["ssh", "-F", config]


def test_quitting_does_not_end_a_session_that_the_user_opened_later(hosts, tmp_path):
    ssh = share_connections(tmp_path)
    write(tmp_path / "one/run.treetop.jsonl", call(stop="length"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with spawned("watch", *host_flags(tmp_path, "one"), cwd=tmp_path) as treetop:
        assert treetop.stdout.readline()
        with subprocess.Popen([*ssh, "one", "cat"], cwd=tmp_path, **pipes) as session:
            assert session.stdout.readline() == "Welcome!\n"
            treetop.terminate()
            treetop.wait()
            assert "still here" in session.communicate("still here")[0]


def test_the_users_open_connection_is_used_and_left_open(hosts, tmp_path):
    ssh = share_connections(tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*ssh, "one", "cat"], cwd=tmp_path, **pipes) as session:
        assert session.stdout.readline() == "Welcome!\n"
        # Without the key, only the open connection can let treetop in.
        (tmp_path / "key").unlink()
        flags = host_flags(tmp_path, "one")
        with spawned("snapshot", "--json", *flags, cwd=tmp_path) as treetop:
            assert json.load(treetop.stdout)["totals"]["calls"] > 0
        assert "still here" in session.communicate("still here")[0]


@pytest.mark.parametrize("command", ["snapshot", "watch"])
def test_a_host_that_cannot_be_reached_fails_the_gate(command, hosts, tmp_path):
    with spawned(command, *host_flags(tmp_path, "down", "one"), "--fail-on", "loop") as process:
        assert "as host down could not be read" in process.stderr.read()
        assert process.wait() == 1


def test_a_damaged_file_on_a_host_fails_the_gate_among_many_skipped_lines(hosts, tmp_path):
    for number in range(30):
        append(write(tmp_path / f"one/{number}.treetop.jsonl", call()), b"not JSON\n")
    flags = [*host_flags(tmp_path, "one"), "--fail-on", "loop"]
    run("snapshot", *flags)

    damaged = append(tmp_path / "one/15a.treetop.jsonl", b"not JSON\n" * 3)
    assert f"as one:{damaged} could not be read" in run("snapshot", *flags, status=1).stderr


def test_a_host_that_fails_says_what_to_do_while_the_others_carry_on(hosts, tmp_path):
    result = snapshot(*host_flags(tmp_path, "locked", "down", "one"))
    assert result["totals"]["calls"] == snapshot(tmp_path / "one")["totals"]["calls"]
    locked, down = result["problems"]
    assert "ssh-copy-id" in locked["message"]
    assert "check `ssh down`" in down["message"]


@pytest.mark.parametrize(
    ("remote_command", "advice"),
    [
        (["no-such-treetop"], "install it, or give its path with --remote-command"),
        (["sh", "-c", 'echo \'{"type":"header","schema":9}\''], "upgrade treetop here"),
        (["sh", "-c", "echo 'No such option' >&2; exit 2"], "upgrade treetop there"),
    ],
)
def test_a_missing_or_different_remote_treetop(remote_command, advice, hosts, tmp_path):
    (problem,) = snapshot(*host_flags(tmp_path, "one", remote_command=remote_command))["problems"]
    assert advice in problem["message"]


def test_a_line_from_a_host_that_cannot_be_read_is_named(hosts, tmp_path):
    lines = ['{"type":"header","schema":1}', "not JSON", '{"type":"sync","at":0,"loaded":true}']
    # The script stays until the link is closed, as the real command does.
    script = f"printf '%s\\n' {shlex.join(lines)}; while echo; do sleep 1; done"
    flags = host_flags(tmp_path, "one", remote_command=["sh", "-c", script])
    (problem,) = snapshot(*flags)["problems"]
    assert "host one: skipped a line" in problem["message"]


def test_a_path_is_left_to_the_host_whatever_its_name(hosts, tmp_path):
    append(tmp_path / "one/a b;$(x)/r.treetop.jsonl", {"type": "agent", "id": "far"})
    (agent,) = snapshot("~/a b;$(x)", *host_flags(tmp_path, "one"))["agents"]
    assert agent["id"] == "far"


@pytest.mark.parametrize("host", ["-oProxyCommand=true", "me@-oX", "a b", "a;b", ""])
def test_a_host_name_cannot_act_as_an_option(host):
    assert "is no host name" in run("snapshot", f"--host={host}", status=2).stderr
