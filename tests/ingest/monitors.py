"""Monitors with the bundled plugins, for tests that step them by hand."""

from tests.support.events import settle
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime


def monitor_of(*paths, since_s=None):
    return Runtime(Config()).monitor(paths, since_s)


def output(monitor):
    """The output tokens that the monitor shows once it has read all that is on disk."""
    return settle(monitor).totals().output
