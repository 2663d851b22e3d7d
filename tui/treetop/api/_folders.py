"""The standard folders in which agent programs keep their files."""

from pathlib import Path

from treetop.api._hooks import Context


def data_home(context: Context) -> Path:
    """Return the user's folder for programs' data: `XDG_DATA_HOME`, or else `~/.local/share`."""
    return Path(context.env.get("XDG_DATA_HOME") or context.home / ".local/share")
