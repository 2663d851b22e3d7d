"""Decides which of a vendor's response ids can join a call to its copy in another source."""

import re

_MAX_REMEMBERED = 20_000
# Vendors' ids are long and random. Test servers and some gateways count from 1, or always give
# the same id.
_MIN_LENGTH = 16
_MAX_LENGTH = 512
# Another run can meet these ids again: a counter that is padded with zeros, and plain words.
_COUNTER_OR_WORDS = re.compile(r".*0{6}\d{1,6}|[a-z_-]+")


class ResponseIds:
    """Remembers the first call that had each recent response id. Its owner does the locking."""

    def __init__(self) -> None:
        self._call_by_response_id: dict[str, str] = {}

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
        # An id that keeps coming back moves to the end, so that it is never the one forgotten.
        first_call = self._call_by_response_id.pop(response_id, call_id)
        self._call_by_response_id[response_id] = first_call
        return (response_id,) if first_call == call_id else None
