"""Ties Copilot CLI's sessions to the processes that have them open."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from treetop.api import Agent, Desk, Presence, Probe

# With these, it serves sessions to other programs, so its process is not one session's own.
_SERVER_OPTIONS = frozenset({"--acp", "--headless", "--server", "--stdio"})
_PROMPT_OPTIONS = frozenset({"-p", "--prompt"})


class CopilotProbe(Probe):
    """Remembers which sessions it has seen open. Only the probes' thread calls it.

    A session is dead only if it was seen alive, since any other may run on another machine.
    """

    name = "copilot-cli"

    def __init__(self, sessions_folder: Path) -> None:
        self._sessions_folder = sessions_folder
        self._seen_alive: set[str] = set()
        self._gone_since: dict[str, float] = {}

    def look(self, desk: Desk) -> Iterator[Agent]:
        for tree in desk.trees:
            session_id = tree.event.id
            if tree.event.state == "done":
                # Its log has told the end, and a resume could happen anywhere.
                self._seen_alive.discard(session_id)
                continue
            folder = self._sessions_folder / session_id
            if presence := _presence_in(folder):
                desk.watch(folder)
                self._seen_alive.add(session_id)
                self._gone_since.pop(session_id, None)
                yield Agent(id=session_id, presence=presence)
            elif session_id in self._seen_alive:
                since = self._gone_since.setdefault(session_id, desk.now)
                yield Agent(id=session_id, presence=Presence(alive=False, since=since))


def _presence_in(session_folder: Path) -> Presence | None:
    """Return the presence of a session that is open, or else None."""
    import psutil

    from treetop_plugins.providers.copilot_cli.locks import holders

    processes = holders(session_folder)
    if len(processes) > 1:
        return Presence(alive=True)
    for process in processes:
        with suppress(psutil.Error):
            options = {word.partition("=")[0] for word in process.cmdline()}
            if options & _SERVER_OPTIONS:
                return Presence(alive=True)
            return Presence(
                pid=process.pid,
                process_started=process.create_time(),
                alive=True,
                interrupt_keys=() if options & _PROMPT_OPTIONS else ("Escape", "Escape"),
            )
    return None
