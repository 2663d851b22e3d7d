"""The bundled themes, registered as any plugin's are."""

from pathlib import Path

from treetop.api import hookimpl


@hookimpl
def treetop_themes() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.toml"))
