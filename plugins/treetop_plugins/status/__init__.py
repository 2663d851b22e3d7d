"""Serves as Claude Code's status line, and passes on what only that line's input tells.

`line` answers each redraw and writes a note for the session, `notes` stores the notes, and `probe`
gives them to any treetop that is reading.
"""

from treetop.api import Context, Probe, hookimpl


@hookimpl
def treetop_probes(context: Context) -> list[Probe]:
    """Register the probe that reads the notes."""
    from treetop_plugins.status.notes import Notes
    from treetop_plugins.status.probe import StatusLineProbe

    return [StatusLineProbe(Notes(context.state_dir))]
