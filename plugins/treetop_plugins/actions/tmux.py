"""Shows a session's tmux pane to the user, and presses keys in it."""

import shlex
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from treetop.api import UserError
from treetop.api.terminals import Pane

_TIMEOUT_S = 3.0
# A program takes Escape and a key that follows it at once for one key with Alt.
_PAUSE_BETWEEN_KEYS_S = 0.25


@dataclass(frozen=True)
class PaneControl:
    """Gives tmux commands about one pane. Each method raises UserError if tmux fails."""

    pane: Pane
    env: Mapping[str, str]

    def show(self) -> bool:
        """Select the pane, and return whether the user's own tmux client could be moved to it."""
        self._tmux("select-window", "-t", self.pane.id)
        self._tmux("select-pane", "-t", self.pane.id)
        client = self._users_client()
        if client is None:
            return False
        self._tmux("switch-client", "-c", client, "-t", self.pane.id)
        return True

    def attach_command(self) -> str:
        """Return the shell command that opens the pane in any terminal."""
        return shlex.join(["tmux", "-S", self.pane.socket, "attach", "-t", self.pane.id])

    def press(self, keys: Sequence[str]) -> None:
        """Press keys, given by their tmux names, so that they reach this pane's program alone."""
        if self._is_set("pane_synchronized"):
            raise UserError(
                f"Pane {self.pane.id} is synchronized, so a key would reach other panes too."
            )
        if self._is_set("pane_input_off"):
            raise UserError(f"Pane {self.pane.id} has its input switched off.")
        if self._is_set("pane_in_mode"):
            # Copy mode would take the keys for itself.
            self._tmux("copy-mode", "-q", "-t", self.pane.id)
        for position, key in enumerate(keys):
            if position > 0:
                time.sleep(_PAUSE_BETWEEN_KEYS_S)
            self._tmux("send-keys", "-t", self.pane.id, "--", key)

    def _users_client(self) -> str | None:
        """Of the clients that show treetop, return the one that was used last."""
        socket, _, rest = self.env.get("TMUX", "").partition(",")
        if socket != self.pane.socket:
            return None
        # A popup or a key binding has no pane of its own, so there the session has to do.
        own_place = self.env.get("TMUX_PANE") or "$" + rest.rpartition(",")[2]
        listing = self._tmux(
            "list-clients", "-F", "#{client_activity} #{pane_id} #{session_id} #{client_name}"
        )
        clients = []
        for line in listing.splitlines():
            last_used, pane_id, session_id, name = line.split(" ", 3)
            if own_place in (pane_id, session_id):
                clients.append((int(last_used), name))
        if not clients:
            return None
        _, name = max(clients)
        return name

    def _is_set(self, flag: str) -> bool:
        value = self._tmux("display-message", "-p", "-t", self.pane.id, f"#{{{flag}}}")
        return value.strip() not in ("", "0")

    def _tmux(self, *arguments: str) -> str:
        program = shutil.which("tmux", path=self.env.get("PATH")) or "tmux"
        try:
            result = subprocess.run(
                [program, "-S", self.pane.socket, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_TIMEOUT_S,
            )
        except subprocess.TimeoutExpired:
            raise UserError("tmux does not answer.") from None
        except OSError as error:
            raise UserError(f"tmux cannot be started: {error.strerror}.") from None
        if result.returncode != 0:
            raise UserError(f"`tmux {arguments[0]}` failed: {result.stderr.strip()}")
        return result.stdout
