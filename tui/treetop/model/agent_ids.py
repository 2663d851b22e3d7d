"""Gives each agent the id that the user sees.

Inside the model an agent goes by its key, which may begin with a scope: a prefix that keeps the ids
of one log apart from those of all others. The user sees the id as the log wrote it, unless several
logs wrote the same one. Then the agent that started first keeps it, and the others show their keys.
"""

import re
from bisect import bisect_left, insort
from sys import intern

from msgspec import Struct

from treetop.api._events import SCOPE_SEPARATOR

_SCOPES = re.compile(f"^([0-9a-f]{{12}}{SCOPE_SEPARATOR})+")


def without_scope(key: str) -> str:
    """Return an agent's id as its log wrote it. Equal ids are one object, to save memory."""
    return intern(_SCOPES.sub("", key) or key)


class _Claim(Struct, frozen=True, order=True, gc=False):
    """An agent's claim to its bare id. The smallest claim wins."""

    is_scoped: bool
    """A key with no scope has nothing else to show, so it always wins."""
    first_logged: float
    key: str


class AgentIds:
    """Owns the claims of all visible agents to their ids. Only the reader thread calls it.

    Claims rest on the times inside the logs, so neither the files' own times nor the order of
    reading can change an id.
    """

    def __init__(self) -> None:
        self._claim_by_key: dict[str, _Claim] = {}
        self._claims_by_id: dict[str, list[_Claim]] = {}
        self._retired: dict[str, _Claim] = {}
        self._affected_keys: set[str] = set()

    def claim(self, key: str, first_logged: float) -> None:
        """Make or update an agent's claim."""
        previous = self._claim_by_key.get(key)
        if previous is not None and previous.first_logged == first_logged:
            return
        self.release(key)
        bare_id = without_scope(key)
        claim = _Claim(bare_id != key, first_logged, key)
        if claims := self._claims_by_id.get(bare_id):
            self._affected_keys.add(claims[0].key)
            insort(claims, claim)
        else:
            self._claims_by_id[bare_id] = [claim]
        self._affected_keys.add(key)
        self._claim_by_key[key] = claim

    def release(self, key: str) -> None:
        """Take back an agent's claim, if it has one."""
        claim = self._claim_by_key.pop(key, None)
        if claim is None:
            return
        bare_id = without_scope(key)
        claims = self._claims_by_id[bare_id]
        del claims[bisect_left(claims, claim)]
        if claims and claims != [self._retired.get(bare_id)]:
            self._affected_keys.add(claims[0].key)
        else:
            del self._claims_by_id[bare_id]
            self._retired.pop(bare_id, None)

    def retire(self, key: str) -> None:
        """Keep an id taken although its agent is forgotten, while others that want it remain.

        Otherwise one of them would change its id in mid-run, and its alerts would fire again.
        """
        bare_id = without_scope(key)
        claims = self._claims_by_id.get(bare_id, [])
        if len(claims) > 1 and claims[0].key == key and bare_id not in self._retired:
            self._retired[bare_id] = self._claim_by_key.pop(key)

    def take_affected(self) -> dict[str, str]:
        """Return the id, by key, of each agent whose id may have changed since the last time."""
        ids = {}
        for key in self._affected_keys:
            if key in self._claim_by_key:
                bare_id = without_scope(key)
                ids[key] = bare_id if self._claims_by_id[bare_id][0].key == key else key
        self._affected_keys.clear()
        return ids
