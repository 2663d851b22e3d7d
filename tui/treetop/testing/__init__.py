"""Helpers for a plugin's own tests. Everything here keeps working in later releases."""

from treetop.testing._conformance import check_provider
from treetop.testing._context import make_context
from treetop.testing._probing import run_probe
from treetop.testing._reading import read
from treetop.testing._running import run_action, run_column, run_notifier, run_rule

__all__ = [
    "check_provider",
    "make_context",
    "read",
    "run_action",
    "run_column",
    "run_notifier",
    "run_probe",
    "run_rule",
]
