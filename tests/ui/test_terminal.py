"""In a real pty."""

import re
import signal
import time

import pytest

from tests.support.cli import TREETOP, eventually
from tests.support.events import call, fan_out, write
from tests.support.terminal import Terminal
from treetop.api import Agent

LEAVES_THE_ALTERNATE_SCREEN, SHOWS_THE_CURSOR = b"\x1b[?1049l", b"\x1b[?25h"


def bells(terminal):
    """The same byte also ends operating system commands."""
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
        terminal.press(how) if isinstance(how, str) else terminal.process.send_signal(how)
        assert terminal.exit_status() == status
        assert LEAVES_THE_ALTERNATE_SCREEN in terminal.received[-300:]
        assert SHOWS_THE_CURSOR in terminal.received[-300:]
        assert terminal.modes() == terminal.modes_before


@pytest.mark.parametrize(
    "starter", [[], ["sh", "-c", 'trap "" HUP; "$@"; exit $?', "sh"]], ids=["plain", "ignored"]
)
def test_it_exits_after_a_hang_up(starter, run_log):
    with Terminal(run_log, program=starter + TREETOP) as terminal:
        terminal.shows("cut off")
        terminal.hang_up()
        assert terminal.process.wait(30) == 129


def test_a_terminal_that_stops_reading_loses_no_event_and_freezes_no_alert(run_log, tmp_path):
    with Terminal(
        run_log, "--notify", f"command=cat >> {tmp_path}/heard", size=(160, 48)
    ) as terminal:
        terminal.shows("cut off")
        for number in range(100):  # each fills the screen anew, far beyond what a pty holds
            terminal.press("?")
            write(run_log, call("w3", id=f"late{number}"))
            time.sleep(0.02)
        write(run_log, call("w3", stop="length"))
        eventually(
            lambda: (
                (tmp_path / "heard").exists()
                and "w3 was cut off" in (tmp_path / "heard").read_text()
            )
        )
        terminal.shows("104 calls")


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
        terminal.shows("cut off", "$0.011")
        assert not re.search(unwanted, terminal.received)


def test_wide_labels_keep_the_columns_in_line_through_resizes(run_log):
    with Terminal(run_log) as terminal:
        terminal.shows("請求書の解析")
        for width, height in ((60, 15), (110, 28), (70, 20)):
            terminal.resize(width, height)

            def in_line(width=width, height=height):
                lines, rows = terminal.text().splitlines(), terminal.screen.buffer
                return (
                    lines[height - 1].endswith("help ")
                    and [rows[y][width - 2].data for y in (3, 4, 5)] == ["%"] * 3
                )

            eventually(in_line)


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
        terminal.shows(" demo ", "write schema may be near its cap")
