"""Forwards the `stop` plugin's entry point for an editable install that still names this module."""

from treetop_plugins.actions.stop import treetop_actions, treetop_commands

__all__ = ["treetop_actions", "treetop_commands"]
