"""Hashes the ids through which one source's events can touch another's."""

import struct
from collections.abc import Sequence
from zlib import adler32, crc32

from treetop.api import Agent, Call, Tool
from treetop.model.agent_ids import without_scope

_HASH_BYTES = 8


def hash_ids(agents: Sequence[Agent], calls: Sequence[Call], tools: Sequence[Tool]) -> bytes:
    """Return the packed hashes. A collision only has two sources replayed together needlessly."""
    agent_keys = {agent.id for agent in agents} | {agent.parent for agent in agents}
    agent_keys |= {call.agent for call in calls} | {tool.agent for tool in tools}
    # Agents with equal ids in different scopes are distinct, but only one may show the bare id.
    names = {without_scope(key) for key in agent_keys if key}
    names.update([call.id for call in calls], [tool.id for tool in tools])
    names.update([alias for call in calls for alias in call.aliases or ()])
    hashes = [crc32(name) << 32 | adler32(name) for name in map(str.encode, names)]
    return struct.pack(f"<{len(hashes)}Q", *hashes)


def unpack_ids(packed: bytes) -> tuple[int, ...]:
    """Return the hashes that `hash_ids` has packed."""
    return struct.unpack_from(f"<{len(packed) // _HASH_BYTES}Q", packed)
