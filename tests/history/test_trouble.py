"""A report is right whatever happens to the history's file or its disk."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support.cli import as_json, command_line, pick, run, spawned
from tests.support.history import ALL, history_path, run_sql, set_format, totals
from tests.support.transcripts import answer, claude, prompt

REPORT = ("report", "--json", *ALL)
PAGE = 4096
# This runs treetop, and kills it once changed pages of a transaction have reached the file.
KILLED_IN_MID_WRITE = """
import os, signal
from treetop.cli import main
from treetop.history.archive import Archive

insert = Archive._insert

def insert_and_die(archive, connection, source):
    connection.execute("pragma cache_size = 1")
    for _ in range(20):
        insert(archive, connection, source)
    connection.execute("insert into results values ('filler', zeroblob(100000))")
    os.kill(os.getpid(), signal.SIGKILL)

Archive._insert = insert_and_die
main()
"""
# This puts the state folder on a small disk, in a mount namespace that ends with the command.
ON_A_SMALL_DISK = """
set -e
mkdir -p "$STATE"
cp -a "$STATE" saved
mount -t tmpfs -o size=256k none "$STATE"
cp -a saved/. "$STATE"
eval "$TROUBLE"
exec "$@"
"""
FILL = 'cat /dev/zero > "$STATE/filler" 2> /dev/null || true'
MAKE_READ_ONLY = 'mount -o remount,bind,ro "$STATE"'
UNSHARE = ["unshare", "--map-root-user", "--mount"]


def session(home, name, calls=1):
    answers = [answer(f"{name}-{number}", at=number + 1) for number in range(calls)]
    return claude(home, prompt(), *answers, session=name)


@pytest.fixture
def stored(home):
    """Store a deleted log with one call, and a log with two that is still there."""
    deleted = session(home, "deleted")
    session(home, "kept", calls=2)
    totals()
    deleted.unlink()
    assert totals()["calls"] == 3
    return history_path()


def calls_in(stdout):
    return json.loads(stdout)["totals"]["calls"]


@pytest.mark.parametrize("is_first_run", [True, False])
def test_several_treetops_at_once(stored, home, is_first_run):
    if is_first_run:
        stored.unlink()
    for number in range(20):
        session(home, f"new{number}")
    with ExitStack() as stack:
        groupings = ("day", "model", "project")
        processes = [stack.enter_context(spawned(*REPORT, "--by", by)) for by in groupings]
        for process in processes:
            stdout, stderr = process.communicate()
            assert (process.returncode, stderr) == (0, "")
            assert calls_in(stdout) == (22 if is_first_run else 23)
    assert as_json("history")["totals"]["trees"] == (21 if is_first_run else 22)


def test_a_kill_in_mid_write_loses_nothing(stored, home):
    session(home, "new", calls=4)
    before = stored.read_bytes()
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_MID_WRITE, *REPORT])
    assert killed.returncode == -signal.SIGKILL
    assert stored.read_bytes() != before
    assert stored.with_name("history.sqlite-journal").stat().st_mode & 0o777 == 0o600

    result = run(*REPORT)
    assert (calls_in(result.stdout), result.stderr) == (7, "")


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def damage_header(path):
    overwrite(path, 0, b"rubbish")


def damage_middle_page(path):
    [(page,)] = run_sql("select rootpage from sqlite_master where name = 'sources'")
    overwrite(path, (page - 1) * PAGE, b"\xff" * PAGE)


def truncate(path):
    path.write_bytes(path.read_bytes()[: 2 * PAGE + 100])


def rename_a_column(path):
    overwrite(path, path.read_bytes().index(b"modified_at"), b"n")


def change_a_provider(path):
    run_sql("update sources set provider = 'claude-codf'")


def flip_a_bit_in(table, column):
    def damage(path):
        for row, value in run_sql(f"select rowid, {column} from {table}"):
            damaged = bytearray(value)
            damaged[len(value) // 2] ^= 1
            run_sql(f"update {table} set {column} = ? where rowid = ?", damaged, row)
        if table == "sources":
            # Otherwise nothing would need the ids and events.
            run_sql("delete from results")

    return pytest.param(damage, id=column)


@pytest.mark.parametrize(
    "damage",
    [
        damage_header,
        damage_middle_page,
        truncate,
        rename_a_column,
        change_a_provider,
        flip_a_bit_in("sources", "record"),
        flip_a_bit_in("sources", "ids"),
        flip_a_bit_in("sources", "events"),
        flip_a_bit_in("results", "value"),
    ],
)
def test_a_damaged_file_is_set_aside_and_the_logs_answer(stored, damage):
    damage(stored)
    damaged = stored.read_bytes()
    result = run(*REPORT)
    assert json.loads(result.stdout)["totals"] == totals("--no-history")
    assert result.stderr.count("set aside as history.damaged-1.sqlite") == 1

    assert run(*REPORT).stderr == ""
    assert as_json("history")["totals"]["trees"] == 1
    aside = stored.with_name("history.damaged-1.sqlite")
    assert aside.read_bytes() == damaged
    modes = [path.stat().st_mode & 0o777 for path in (stored.parent, stored, aside)]
    assert modes == [0o700, 0o600, 0o600]


def test_doctor_finds_damage_that_no_query_trips_over(stored):
    [(page,)] = run_sql("select rootpage from sqlite_master where name like '%autoindex_sources%'")
    overwrite(stored, stored.read_bytes().index(b"claude-code:", (page - 1) * PAGE), b"b")
    assert "integrity check" in " ".join(run("doctor").stdout.split())
    assert stored.with_name("history.damaged-1.sqlite").exists()


def test_a_newer_format_is_left_alone_and_fails_no_gate(stored):
    set_format(99)
    before = stored.read_bytes()
    result = run(*REPORT)
    assert calls_in(result.stdout) == 2
    assert "a newer treetop" in result.stderr
    assert as_json("snapshot", *ALL, "--fail-on", "empty")["totals"]["calls"] == 2
    assert stored.read_bytes() == before


@pytest.fixture
def on_disk(tmp_path):
    """Return a function that runs a command with the state folder on a disk in trouble."""
    probe = [*UNSHARE, "mount", "-t", "tmpfs", "none", tmp_path]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("a disk cannot be mounted here")

    def run_on_disk(trouble, *arguments):
        variables = ["env", f"STATE={history_path().parent}", f"TROUBLE={trouble}"]
        shell = ["sh", "-c", ON_A_SMALL_DISK, "sh", *command_line(*arguments)]
        return subprocess.run([*UNSHARE, *variables, *shell], capture_output=True, text=True)

    return run_on_disk


@pytest.mark.parametrize("is_first_run", [True, False])
@pytest.mark.parametrize(("trouble", "cause"), [(FILL, "full"), (MAKE_READ_ONLY, "readonly")])
def test_a_disk_that_cannot_be_written(stored, home, on_disk, trouble, cause, is_first_run):
    if is_first_run:
        stored.unlink()
    session(home, "new", calls=4)
    result = on_disk(trouble, *REPORT)
    assert (result.returncode, calls_in(result.stdout)) == (0, 6 if is_first_run else 7)
    (problem,) = result.stderr.splitlines()
    assert cause in problem.partition(": the history ")[2].lower().replace("-", "")


def test_a_damaged_file_on_a_read_only_disk(stored, on_disk):
    damage_header(stored)
    result = on_disk(MAKE_READ_ONLY, *REPORT)
    assert (result.returncode, calls_in(result.stdout)) == (0, 2)
    assert "cannot be set aside: Read-only" in result.stderr


def test_forget_fails_on_a_read_only_disk(stored, on_disk):
    result = on_disk(MAKE_READ_ONLY, "history", "forget")
    assert pick(vars(result), "returncode", "stdout") == (1, "")
    assert "cannot be deleted: read-only file system" in result.stderr
