"""The tables of the history."""

FORMAT_VERSION = 1
SCHEMA: tuple[str, ...] = ()
"""The CREATE statements, one in each string."""
