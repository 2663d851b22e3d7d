"""Follows the sessions of one Kilo store, with OpenCode's reader.

That reader's rules also cover what Kilo does differently:

- A message's cost includes that of its subagents, so the cost is taken from `step-finish`.
- A fork copies the subagents too. Their messages are older than their sessions, and are skipped.
- The times in `step-finish` include tool time, and are no part of a call's latency.
- Kilo's own notes are text parts marked `synthetic` or `ignored`, and are left out.
"""

from treetop_plugins.providers.opencode.poller import OpenCodePoller


class KiloPoller(OpenCodePoller):
    """Reads a store whose sessions carry Kilo's version numbers, and not OpenCode's."""

    name = "kilo"

    def has_reasoning_in_output(self, version: str | None) -> bool:
        return False
