"""Whatever happens, the history's answer equals a plain read plus the logs that were deleted.

Set PROPERTY_EXAMPLES to run it for longer.
"""

import multiprocessing
import os
import signal
import sqlite3
import time

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.changing_logs import EVENTS, KINDS, ChangingLogs
from tests.support.cli import as_json
from tests.support.events import T0
from tests.support.surveys import (
    assert_as_without_history,
    assert_same_trees,
    deleted_in,
    pretend_release,
    read,
)
from tests.support.transcripts import SONNET
from treetop.history.questions import Period

QUESTIONS = ["one", "another"]
ZONES = ["UTC", "JST-9", "HST10"]
FOLDERS = [".claude", ".codex", EVENTS]
WRITING_STATEMENTS = ("BEGIN", "COMMIT", "CREATE", "DELETE", "INSERT", "REPLACE", "UPDATE")
HOUR_S = 3600

# Each of these picks one of however many there are by then.
picks = st.integers(0, 11)
hours_back = st.none() | st.sampled_from([2, 12, 32])


def pick(items, number):
    return items[number % len(items)]


def has_logs(machine):
    return bool(machine.files.logs)


class AnyChanges(RuleBasedStateMachine):
    """Changes the logs and the settings, and holds the history against reads without it."""

    def __init__(self, folder, monkeypatch):
        super().__init__()
        self.files = ChangingLogs(folder / "home")
        self.question = QUESTIONS[0]
        self.monkeypatch = monkeypatch
        self.config_file = folder / "config.toml"
        self.settings = {}
        self.release = 0
        # After a kill or a read of a window, a change may or may not have been stored.
        self.is_storage_known = True
        self.config_file.touch()
        monkeypatch.setenv("HOME", str(self.files.home))
        monkeypatch.setenv("TREETOP_CONFIG", str(self.config_file))
        self.change_zone("UTC")

    @initialize(is_warm=st.sampled_from([True, True, False]))
    def begin(self, is_warm):
        for kind in KINDS:
            self.files.start_tree(kind)
        for root in self.files.logs[:2]:
            self.files.start_subagent(root)
        if is_warm:
            self.ask()

    def teardown(self):
        self.ask()

    @rule(kind=st.sampled_from(KINDS))
    def start_tree(self, kind):
        self.files.start_tree(kind)

    @rule(number=picks)
    def start_subagent(self, number):
        roots = [log for log in self.files.logs if log.is_root and log.kind in ("claude", "codex")]
        if roots:
            self.files.start_subagent(pick(roots, number))

    @precondition(has_logs)
    @rule(number=picks, only_half=st.booleans())
    def append(self, number, only_half):
        log = pick(self.files.logs, number)
        self.files.add_call(log, only_half=only_half and self.may_differ_from_copies(log))

    @precondition(has_logs)
    @rule(number=picks)
    def append_a_bad_line(self, number):
        self.files.add_bad_line(pick(self.files.logs, number))

    @rule(number=picks)
    def add_wire_twin(self, number):
        self.files.add_wire_twin(pick(self.files.calls, number))

    @precondition(has_logs)
    @rule(number=picks)
    def copy(self, number):
        original = pick(self.files.logs, number)
        self.files.copy(original)
        self.ask()  # If the original went before this, the copy would be a move.

    @precondition(has_logs)
    @rule(number=picks)
    def move(self, number):
        self.ask()
        self.files.move(pick(self.files.logs, number))
        self.ask()

    @precondition(has_logs)
    @rule(number=picks)
    def rewrite_to_the_same_size_and_time(self, number):
        log = pick(self.files.logs, number)
        if self.may_differ_from_copies(log):
            self.files.change_counts(log)

    @precondition(has_logs)
    @rule(number=picks)
    def rewrite_shorter(self, number):
        log = pick(self.files.logs, number)
        if self.may_differ_from_copies(log):
            self.files.drop_last_line(log)

    @precondition(has_logs)
    @rule(number=picks, is_whole_tree=st.booleans())
    def delete(self, number, is_whole_tree):
        if not self.is_storage_known:
            self.ask()
        chosen = pick(self.files.logs, number)
        for log in list(self.files.logs):
            if log is chosen or (is_whole_tree and log.tree == chosen.tree):
                self.files.delete(log)

    @rule(number=picks)
    def delete_a_subagent_and_carry_on(self, number):
        subagents = [log for log in self.files.logs if not log.is_root]
        if subagents:
            self.ask()
            subagent = pick(subagents, number)
            self.files.delete(subagent)
            for log in self.files.logs:
                if log.tree == subagent.tree:
                    self.files.add_call(log)

    @precondition(lambda self: self.files.deleted)
    @rule(number=picks)
    def restore(self, number):
        self.files.restore(*pick(self.files.deleted, number))

    @rule(dollars=st.sampled_from([1, 7]))
    def change_prices(self, dollars):
        self.configure("prices", f'{{ "{SONNET}" = {{ input = {dollars}, output = 20 }} }}')

    @rule(cap=st.sampled_from([120, 5000]))
    def change_caps(self, cap):
        self.configure("caps", f'{{ "{SONNET}" = {cap} }}')

    @rule(zone=st.sampled_from(ZONES))
    def change_zone(self, zone):
        self.monkeypatch.setenv("TZ", zone)
        time.tzset()

    @rule()
    def upgrade_treetop(self):
        self.release += 1
        pretend_release(self.monkeypatch, self.release)

    @rule(question=st.sampled_from(QUESTIONS))
    def change_question(self, question):
        self.question = question

    @rule(statement=st.integers(1, 16))
    def kill_a_writer(self, statement):
        context = multiprocessing.get_context("fork")
        writer = context.Process(target=self.read_until_killed, args=(statement,))
        writer.start()
        writer.join()
        assert writer.exitcode in (0, -signal.SIGKILL)
        self.is_storage_known = False

    @rule()
    def ask(self):
        self.files.note_seen()
        self.is_storage_known = True
        self.check()

    @rule(window=hours_back, start=hours_back, end=hours_back)
    def ask_about_some_time(self, window, start, end):
        since_s = None if window is None else time.time() - self.hours_ago(window)
        self.is_storage_known = False
        self.check(since_s=since_s, period=Period(self.hours_ago(start), self.hours_ago(end)))

    @rule(folder=st.sampled_from(FOLDERS))
    def ask_about_a_path(self, folder):
        assert_as_without_history(self.files.home / folder, key=self.question)

    @rule(by=st.sampled_from(["day", "model,project", "week,provider"]))
    def run_a_report(self, by):
        self.files.note_seen()
        self.is_storage_known = True
        command = ["report", "--since", "all", "--by", by]
        found = as_json(*command)
        with self.files.nothing_deleted():
            expected = as_json(*command, "--no-history")
        assert figures_in(found) == figures_in(expected)

    def may_differ_from_copies(self, log):
        """Codex's copies are one tree. If they disagree, no answer is the right one."""
        return log.kind != "codex" or not self.files.has_copy(log)

    def check(self, **options):
        plain = self.read(history=False, **options)
        found = self.read(**options)
        expected = plain
        if self.files.remembered():
            with self.files.nothing_deleted():
                expected = self.read(history=False, **options)
        else:
            assert found.problems == plain.problems
            assert not deleted_in(found)
        assert_same_trees(found, expected)
        assert loaded_totals(found) == loaded_totals(expected)
        if not options:
            assert len(deleted_in(found)) >= len(expected.trees) - len(plain.trees)

    def read(self, **options):
        return read(key=self.question, **options)

    def read_until_killed(self, last_statement):
        """Read in a process that is killed just before the writing statement of that number."""
        statements = []
        connect = sqlite3.connect

        def note(statement):
            if statement.lstrip().upper().startswith(WRITING_STATEMENTS):
                statements.append(statement)
                if len(statements) == last_statement:
                    os.kill(os.getpid(), signal.SIGKILL)

        def traced_connect(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.set_trace_callback(note)
            return connection

        sqlite3.connect = traced_connect
        self.read()

    def configure(self, key, value):
        self.settings[key] = value
        lines = [f"{name} = {setting}\n" for name, setting in self.settings.items()]
        self.config_file.write_text("".join(lines))

    def hours_ago(self, hours):
        """The time that long before the latest call. No call is made within an hour of it."""
        return None if hours is None else T0 + self.files.at - hours * HOUR_S


def loaded_totals(found):
    return {tree.id: (tree.total.calls, tree.total.output) for tree in found.load(found.trees)}


def figures_in(report):
    """Each row of a report, without the count of deleted trees that only the history has."""
    rows = [*report["groups"], report["totals"]]
    return [{key: value for key, value in row.items() if "deleted" not in key} for row in rows]


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_each_answer_equals_a_plain_read_plus_what_was_deleted(new_folder, monkeypatch):
    run_state_machine_as_test(
        lambda: AnyChanges(new_folder("machine"), monkeypatch),
        settings=settings(
            max_examples=max(1, settings.default.max_examples // 6), stateful_step_count=25
        ),
    )
