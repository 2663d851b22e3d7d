"""Decides which of a vendor's response ids can join a call to its copy in another source."""

import logging
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from treetop.api import Context

logger = logging.getLogger(__name__)

_MAX_REMEMBERED = 20_000
# Vendors' ids are long and random. Test servers and some gateways count from 1, or always give
# the same id.
_MIN_LENGTH = 16
_MAX_LENGTH = 512
# Another run can meet these ids again: a counter that is padded with zeros, and plain words.
_COUNTER_OR_WORDS = re.compile(r".*0{6}\d{1,6}|[a-z_-]+")
# This stands for a call of an earlier run. No call has it as its id.
_EARLIER_CALL = ""


class ResponseIds:
    """Remembers the first call that had each recent response id. Its owner does the locking."""

    def __init__(self, used_before: Iterable[str] = ()) -> None:
        self._call_by_response_id = dict.fromkeys(used_before, _EARLIER_CALL)
        self._met: set[str] = set()

    def met(self) -> list[str]:
        """Return the remembered ids that `aliases` was asked about, the latest last."""
        return [each for each in self._call_by_response_id if each in self._met]

    def aliases(self, response_id: str | None, call_id: str) -> tuple[str] | None:
        """Return the value for `Call.aliases`.

        It is None for an id that another call has had or may have, since that would merge the
        two calls. Copies of such a call are joined by their size and time instead.
        """
        if response_id is None or not _MIN_LENGTH <= len(response_id) <= _MAX_LENGTH:
            return None
        if _COUNTER_OR_WORDS.fullmatch(response_id):
            return None
        if len(self._call_by_response_id) > _MAX_REMEMBERED:
            oldest = next(iter(self._call_by_response_id))
            del self._call_by_response_id[oldest]
            self._met.discard(oldest)
        # An id that keeps coming back moves to the end, so that it is never the one forgotten.
        first_call = self._call_by_response_id.pop(response_id, call_id)
        self._call_by_response_id[response_id] = first_call
        self._met.add(response_id)
        return (response_id,) if first_call == call_id else None


@contextmanager
def remembered_response_ids(context: Context) -> Iterator[ResponseIds]:
    """Distrust the ids of runs that have ended, and add this run's to them when it ends.

    A gateway with one constant id, or a cache that replays responses, gives those ids again.
    """
    path = context.state_dir / "response-ids.json"
    response_ids = ResponseIds(_read(path))
    try:
        yield response_ids
    finally:
        if met := response_ids.met():
            # Other runs may have ended in the meantime, so the file is read again.
            _write(path, [*_read(path), *met][-_MAX_REMEMBERED:])


def _read(path: Path) -> list[str]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[str])
    except (OSError, ValueError):
        return []


def _write(path: Path, response_ids: list[str]) -> None:
    try:
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(msgspec.json.encode(response_ids))
        Path(file.name).replace(path)
    except OSError:
        logger.warning("The response ids of this run could not be kept.", exc_info=True)
