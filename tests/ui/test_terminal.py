"""The screen in a real pty: signals, a stalled or limited terminal, and stray input."""

import re
import signal
import sys
import time
from random import Random

import psutil
import pytest
from rich.cells import cell_len

from tests.support.cli import TREETOP, eventually
from tests.support.events import call, fan_out, write
from tests.support.terminal import Terminal
from treetop.api import Agent

LEAVES_THE_ALTERNATE_SCREEN = b"\x1b[?1049l"
SHOWS_THE_CURSOR = b"\x1b[?25h"


def bells(terminal):
    """Count the bells. The same byte also ends operating system commands."""
    return re.sub(rb"\x1b\][^\a]*\a", b"", terminal.received).count(b"\a")


@pytest.fixture
def run_log(log):
    return write(log, Agent(id="w2", label="請求書の解析"), *fan_out(3, odd={"stop": "length"}))


def test_an_appended_alert_shows_with_toast_bell_and_notification_and_history_rings_none(run_log):
    with Terminal(run_log, "--notify", "terminal") as terminal:
        terminal.shows("cut off")
        assert bells(terminal) == 0
        write(run_log, call("w3", output=60_000))
        terminal.shows("w3 used 92% of its cap")
        eventually(lambda: terminal.text() and b"\x1b]9;treetop: w3 used 92%" in terminal.received)
        assert bells(terminal) == 1


@pytest.mark.parametrize(
    ("how", "status"), [("q", 0), ("\x03", 0), (signal.SIGTERM, 143), (signal.SIGINT, 130)]
)
def test_it_leaves_the_terminal_as_it_was(how, status, run_log):
    with Terminal(run_log) as terminal:
        terminal.shows("cut off")
        if isinstance(how, str):
            terminal.press(how)
        else:
            terminal.process.send_signal(how)
        assert terminal.exit_status() == status
        assert_restored(terminal)


def assert_restored(terminal):
    assert LEAVES_THE_ALTERNATE_SCREEN in terminal.received[-300:]
    assert SHOWS_THE_CURSOR in terminal.received[-300:]
    assert terminal.modes() == terminal.modes_before


@pytest.mark.parametrize("how", ["ctrl+z", "SIGSTOP"])
def test_it_repaints_and_takes_keys_after_it_was_stopped(how, run_log):
    with Terminal(run_log) as terminal:
        terminal.shows("cut off", "help")
        if how == "ctrl+z":
            terminal.press("\x1a")
        else:
            terminal.process.send_signal(signal.SIGSTOP)
        process = psutil.Process(terminal.process.pid)
        eventually(lambda: terminal.text() and process.status() == psutil.STATUS_STOPPED)
        terminal.text()
        if how == "ctrl+z":
            assert_restored(terminal)

        terminal.screen.reset()
        terminal.process.send_signal(signal.SIGCONT)
        terminal.shows("cut off", "help")
        terminal.press("q")
        assert terminal.exit_status() == 0
        assert_restored(terminal)


FAULTY_TREETOP = """
from treetop.ui.widgets.line_list import LineList
LineList.render_line = lambda self, y: 1 / 0
import runpy
runpy.run_module("treetop", run_name="__main__")
"""


def test_a_fault_while_drawing_is_shown_on_a_restored_terminal(run_log):
    with Terminal(run_log, program=[sys.executable, "-c", FAULTY_TREETOP]) as terminal:
        assert terminal.exit_status() == 1
        _, afterwards = terminal.received.split(LEAVES_THE_ALTERNATE_SCREEN)
        assert b"ZeroDivisionError" in afterwards
        assert SHOWS_THE_CURSOR in afterwards
        assert terminal.modes() == terminal.modes_before


@pytest.mark.parametrize(
    "starter", [[], ["sh", "-c", 'trap "" HUP; "$@"; exit $?', "sh"]], ids=["plain", "ignored"]
)
def test_it_exits_after_a_hang_up(starter, run_log):
    with Terminal(run_log, program=starter + TREETOP) as terminal:
        terminal.shows("cut off")
        terminal.hang_up()
        assert terminal.process.wait(30) == 129


def test_a_terminal_that_stops_reading_loses_nothing_and_freezes_no_alert(run_log, tmp_path):
    heard = tmp_path / "heard"
    notifiers = ["--notify", f"command=cat >> {heard}", "--notify", "terminal"]
    with Terminal(run_log, *notifiers, size=(160, 48)) as terminal:
        terminal.shows("cut off")
        terminal.stall()
        for number in range(100):
            terminal.press("jk"[number % 2])
            write(run_log, call("w3", id=f"late{number}"))
            time.sleep(0.02)
        write(run_log, call("w3", stop="length"))
        eventually(lambda: heard.exists() and "w3 was cut off" in heard.read_text())

        terminal.resume()
        terminal.shows("104")
        eventually(lambda: terminal.text() and b"\x1b]9;treetop: w3 " in terminal.received)
        eventually(lambda: terminal.text() and bells(terminal))


def test_a_stalled_terminal_does_not_keep_it_from_ending(run_log):
    with Terminal(run_log) as terminal:
        terminal.shows("cut off")
        terminal.stall()
        terminal.process.terminate()
        assert terminal.process.wait(30) == 143


def test_an_alert_does_not_wait_for_a_slow_refresh(run_log):
    with Terminal(run_log, "--refresh", 60) as terminal:
        terminal.shows("cut off")
        write(run_log, call("w3", output=60_000))
        terminal.shows("w3 used 92% of its cap")


def test_nothing_is_sent_while_nothing_changes(run_log):
    with Terminal(run_log, env={"SSH_CONNECTION": "x"}, size=(160, 48)) as terminal:
        terminal.shows("cut off")
        eventually(lambda: not terminal.receive(3))


@pytest.mark.parametrize(
    ("env", "unwanted"),
    [
        ({"TERM": "xterm-256color"}, rb"\x1b\[[\d;]*[34]8;2;[\d;]*m"),
        ({"TERM": "xterm"}, rb"\x1b\[[\d;]*[34]8;[\d;]*m"),
        (
            {"NO_COLOR": "1", "COLORTERM": "truecolor"},
            rb"\x1b\[([\d;]*;)?([349][0-8]|10\d)(;[\d;]*)?m",
        ),
        ({"LANG": "C"}, rb"[\x80-\xff]"),
        ({"LANG": "en_US.ISO-8859-1"}, rb"[\x80-\xff]"),
        ({"LC_ALL": "POSIX"}, rb"[\x80-\xff]"),
    ],
)
def test_it_uses_only_what_the_terminal_has(env, unwanted, run_log):
    with Terminal(run_log, env=env, size=(160, 48)) as terminal:
        terminal.shows("cut off", "$0.011", "help")
        terminal.press("T")
        terminal.shows("16-colour")
        terminal.press("\x1b")
        eventually(lambda: "16-colour" not in terminal.text())
        terminal.press("\x10")
        terminal.shows("Search")
        assert not re.search(unwanted, terminal.received)


def test_in_256_colours_the_footer_has_the_background_of_the_summary(run_log):
    with Terminal(run_log, env={"TERM": "xterm-256color"}) as terminal:
        terminal.shows("cut off", "help")
        rows = terminal.screen.buffer
        assert rows[23][0].bg == rows[0][60].bg != rows[12][0].bg


def test_wide_labels_keep_the_columns_in_line_through_resizes(run_log):
    def percent_signs_are_in_line():
        lines = terminal.text().splitlines()
        places = {cell_len(line[: line.rfind("%")]) for line in lines[3:6] if "%" in line}
        return "help" in lines[-1] and "請求書" in "".join(lines[3:6]) and len(places) == 1

    with Terminal(run_log) as terminal:
        terminal.shows("請求書の解析")
        for size in ((60, 15), (110, 28), (70, 20)):
            terminal.screen.reset()
            terminal.resize(*size)
            eventually(percent_signs_are_in_line)


@pytest.mark.parametrize(
    "noise",
    [
        bytes(Random(1).choices(range(0x80, 0x100), k=300)),
        b"\x1b[99999999999u\x1b[1114112;1u\x1b[97;;9999999u\x1b[<;;M\x1b[<0;9999;9999M",
    ],
    ids=["not UTF-8", "absurd sequences"],
)
def test_keys_work_after_any_input(noise, run_log):
    with Terminal(run_log) as terminal:
        terminal.shows("cut off")
        terminal.press(noise)

        def has_paused():
            terminal.press("p")
            time.sleep(0.3)
            return "paused" in terminal.text()

        eventually(has_paused)


def test_escape_sequences_in_a_log_and_stray_bytes_from_the_keyboard_do_no_harm(log):
    with Terminal(write(log, Agent(id="w", label="[/x]\x1b]0;owned\x07"), call())) as terminal:
        terminal.shows("[/x]")
        terminal.press(b"\xff\r")
        terminal.shows("fresh input")
        assert b"\x1b]0;" not in terminal.received


def test_the_mouse_opens_an_agent(run_log):
    with Terminal(run_log) as terminal:
        terminal.shows("cut off")
        terminal.press("\x1b[<0;10;4M\x1b[<0;10;4m")
        terminal.shows("▌├ ")
        terminal.press("\r")
        assert "root ·" not in terminal.shows("fresh input")


def test_a_replay_can_be_paused(run_log):
    with Terminal("replay", run_log, "--speed", 0.01) as terminal:
        terminal.shows("replay", "w1")
        terminal.press("p")
        assert "cut off" not in terminal.shows("paused")
        terminal.press("p" + "+" * 8)
        terminal.shows("cut off", "ended")


def test_the_demo_is_marked_and_warns():
    with Terminal("demo") as terminal:
        terminal.shows(" demo ", "write schema")
        # The header shows an alert for only a moment, but the selected agent's alert stays.
        terminal.press("jj")
        terminal.shows("write schema may be near its cap")
