"""Which of a vendor's response ids can join a call to the same call in another source."""

_REMEMBERED = 20_000
# Vendors' ids are long and random. Test servers and some gateways count from 1, or always give the same.
_SHORTEST, _LONGEST = 16, 512


class ResponseIds:
    def __init__(self) -> None:
        self._calls: dict[str, str] = {}

    def aliases(self, response_id: str | None, call_id: str) -> tuple[str] | None:
        """Nothing for an id that another call has had, which would make two calls one."""
        if response_id is None or not _SHORTEST <= len(response_id) <= _LONGEST:
            return None
        if len(self._calls) > _REMEMBERED:
            del self._calls[next(iter(self._calls))]
        return (response_id,) if self._calls.setdefault(response_id, call_id) == call_id else None
