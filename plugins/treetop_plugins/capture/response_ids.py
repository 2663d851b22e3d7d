"""Decides which of a vendor's response ids can join a call to its copy in another source."""

_MAX_REMEMBERED = 20_000
# Vendors' ids are long and random. Test servers and some gateways count from 1, or always give
# the same id.
_MIN_LENGTH = 16
_MAX_LENGTH = 512


class ResponseIds:
    """Remembers the first call that had each recent response id. Its owner does the locking."""

    def __init__(self) -> None:
        self._call_by_response_id: dict[str, str] = {}

    def aliases(self, response_id: str | None, call_id: str) -> tuple[str] | None:
        """Return the value for `Call.aliases`.

        It is None for an id that another call has had, since that would merge the two calls.
        """
        if response_id is None or not _MIN_LENGTH <= len(response_id) <= _MAX_LENGTH:
            return None
        if len(self._call_by_response_id) > _MAX_REMEMBERED:
            oldest = next(iter(self._call_by_response_id))
            del self._call_by_response_id[oldest]
        first_call = self._call_by_response_id.setdefault(response_id, call_id)
        return (response_id,) if first_call == call_id else None
