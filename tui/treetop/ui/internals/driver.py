"""Textual's driver, adapted to a terminal at the far end of a slow link."""

import codecs
import os
import select
import socket
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO, cast

from textual import constants
from textual._ansi_sequences import SYNC_END, SYNC_START
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.geometry import Size

from treetop.ui.grid import Grid, is_frame

_READ_SIZE = 4096


class DiffDriver(LinuxDriver):
    """Sends only the cells that have changed, and never waits for the terminal.

    Textual's own driver freezes the event loop once thirty writes wait. This one hands the writer
    thread one write at a time. Meanwhile frames merge in a `Grid`, and other output queues up.
    The screen's thread calls it, except where a method says otherwise.
    """

    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self._file = cast(Any, _Output(cast(TextIO, sys.__stderr__), self._on_written))
        self._grid = Grid(0, 0)
        self._sequences: deque[str] = deque()
        self._is_writing = False
        self._can_synchronize = False
        # Closing the first of these wakes the input thread, which then ends.
        self._stop_input, self._input_stopped = socket.socketpair()

    def write(self, data: str) -> None:
        """Take output from Textual, which sends it with `flush`."""
        if data in (SYNC_START, SYNC_END):
            self._can_synchronize = True
        elif is_frame(data):
            self._grid.paint(data)
        else:
            self.send(data)

    def send(self, sequence: str) -> None:
        """Send an escape sequence between two frames. Any thread may call this."""
        self._sequences.append(sequence)
        self._call_soon(self.flush)

    def flush(self) -> None:
        """Send all that is due, unless the terminal has yet to take the last write."""
        if not self._is_writing:
            self._write_all()

    def forget_screen(self, size: Size) -> None:
        """Assume nothing about what the terminal shows. The caller must repaint all of it."""
        self._grid = Grid(*size)

    def start_application_mode(self) -> None:
        self._close_sockets()
        self._stop_input, self._input_stopped = socket.socketpair()
        self._is_writing = False
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def resume_application_mode(self) -> None:
        # SIGSTOP gives no notice, and Textual would take the raw mode for the one to restore.
        if self._writer_thread is not None:
            self.suspend_application_mode()
        super().resume_application_mode()

    def stop_application_mode(self) -> None:
        # A frame that is still due would land on the shell's screen.
        self.forget_screen(Size(0, 0))
        super().stop_application_mode()

    def close(self) -> None:
        """Wait until the terminal has taken everything, which includes its own modes."""
        self._write_all()
        super().close()
        self._writer_thread = None
        self._close_sockets()

    def disable_input(self) -> None:
        self._stop_input.close()
        super().disable_input()

    def run_input_thread(self) -> None:
        """Turn input into events, on the input thread. It sleeps while there is none."""
        parser = XTermParser(self._debug)
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        while (data := self._read_input(parser)) is not None:
            text = decoder.decode(data)
            try:
                messages = list(parser.feed(text) if text else parser.tick())
            except (ArithmeticError, LookupError, TypeError, ValueError):
                # A sequence with absurd numbers in it has ended the parser.
                parser = XTermParser(self._debug)
                continue
            for message in messages:
                self.process_message(message)

    def _read_input(self, parser: XTermParser) -> bytes | None:
        """Wait for input. It is empty after a pause in an escape sequence, and None at the end."""
        # Only a pause tells the Escape key from the start of a sequence.
        timeout = None if parser._timeout_time is None else constants.ESCAPE_DELAY
        try:
            ready, _, _ = select.select([self.fileno, self._input_stopped], [], [], timeout)
            if self._input_stopped in ready:
                return None
            if not ready:
                return b""
            return os.read(self.fileno, _READ_SIZE) or None
        except OSError:
            return None

    def _write_all(self) -> None:
        if self._writer_thread is None:
            return
        sequences = [self._sequences.popleft() for _ in range(len(self._sequences))]
        changes = self._grid.take_changes()
        if changes and self._can_synchronize:
            changes = SYNC_START + changes + SYNC_END
        if output := "".join(sequences) + changes:
            self._is_writing = True
            self._writer_thread.write(output)

    def _on_written(self) -> None:
        """The writer thread calls this once the terminal has taken a write."""
        self._call_soon(self._write_next)

    def _write_next(self) -> None:
        self._is_writing = False
        self._write_all()

    def _call_soon(self, callback: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The event loop has closed.
            self._loop.call_soon_threadsafe(callback)

    def _close_sockets(self) -> None:
        self._stop_input.close()
        self._input_stopped.close()


class _Output:
    """The file that Textual's writer thread writes to, which reports each finished write."""

    def __init__(self, file: TextIO, on_written: Callable[[], None]) -> None:
        self._file = file
        self._on_written = on_written

    def write(self, text: str) -> None:
        with suppress(OSError):  # The terminal has hung up, and the process is about to end.
            self._file.write(text)
            self._file.flush()

    def flush(self) -> None:
        self._on_written()


def driver_of(app: App[Any]) -> DiffDriver | None:
    """Return an application's driver, or None if it runs without a terminal."""
    return app._driver if isinstance(app._driver, DiffDriver) else None
