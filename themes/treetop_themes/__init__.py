"""The bundled themes. They are registered through the same hook as a plugin's."""

from pathlib import Path

from treetop.api import hookimpl


# treetop asks `trylast` hooks first. Other themes can then build on these, or replace them.
@hookimpl(trylast=True)
def treetop_themes() -> list[Path]:
    """Register every theme file in this folder."""
    return sorted(Path(__file__).parent.glob("*.toml"))
