"""Runs treetop in a real pty, and keeps the screen that a terminal would show."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
from contextlib import suppress

import pyte

from tests.support.cli import TREETOP, eventually


class Terminal:
    """Owns a pty, the process that runs in it, and an emulator of its screen."""

    def __init__(self, *arguments, size=(80, 24), env=None, program=TREETOP):
        self._master, self._slave = pty.openpty()
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self.received = b""
        self.resize(*size)
        self.modes_before = self.modes()
        self.process = subprocess.Popen(
            [*program, *map(str, arguments)],
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env=os.environ | (env or {}),
            start_new_session=True,
            # This makes the pty its controlling terminal, as a login would.
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def modes(self):
        """The terminal's settings, such as echo, which a program must restore."""
        return termios.tcgetattr(self._slave)

    def resize(self, width, height):
        self.screen.resize(height, width)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", height, width, 0, 0))

    def stall(self):
        """Take no more output, as a link that has frozen. The process's writes then block."""
        termios.tcflow(self._slave, termios.TCOOFF)

    def resume(self):
        termios.tcflow(self._slave, termios.TCOON)

    def receive(self, wait_s=0.0):
        """The next bytes that the process wrote, without drawing them."""
        readable, _, _ = select.select([self._master], [], [], wait_s)
        return os.read(self._master, 2**16) if readable else b""

    def draw(self, data):
        self.received += data
        self._stream.feed(data)

    def text(self):
        """Draw all that has arrived, and return what the screen shows."""
        while data := self.receive():
            self.draw(data)
        return "\n".join(self._row(y) for y in range(self.screen.lines))

    def _row(self, y):
        cells = self.screen.buffer[y]
        return "".join(cells[x].data for x in range(self.screen.columns))

    def shows(self, *words):
        """Wait until the screen shows all of these words, and return its text."""

        def text_with_the_words():
            text = self.text()
            return text if all(word in text for word in words) else None

        try:
            return eventually(text_with_the_words)
        except AssertionError:
            raise AssertionError(f"{words} never showed:\n{self.text()}") from None

    def press(self, keys):
        os.write(self._master, keys if isinstance(keys, bytes) else keys.encode())

    def exit_status(self):
        """Wait for the process to end, while reading so that it never blocks on its output."""

        def has_ended():
            self.text()
            return self.process.poll() is not None

        eventually(has_ended)
        self.text()
        return self.process.returncode

    def hang_up(self):
        for descriptor in (self._master, self._slave):
            with suppress(OSError):
                os.close(descriptor)
        self._master = -1
        self._slave = -1
