"""Textual's application, adapted to let a subclass decide which exceptions end it."""

from collections.abc import Iterator
from contextlib import contextmanager

from textual.app import App


class ForgivingApp(App[int], inherit_bindings=False):
    """An application that can outlive an exception in a widget. Textual has no public way to."""

    def absorb_error(self, error: Exception) -> bool:
        """Return True to carry on. Otherwise the terminal is restored and the error is shown."""
        return False

    @contextmanager
    def handling_errors(self) -> Iterator[None]:
        """Treat an exception in a task of our own as Textual treats one in a timer."""
        try:
            yield
        except Exception as error:
            self._handle_exception(error)

    def _handle_exception(self, error: Exception) -> None:
        if not self.absorb_error(error):
            super()._handle_exception(error)
