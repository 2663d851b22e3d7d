"""The themes that the user can choose from, and the one that is in use."""

from textual.app import App

from treetop.engine.runtime import Runtime
from treetop.ui import themes


class ThemeSet:
    """Registers the themes with the application, and switches between them."""

    def __init__(self, app: App[int], runtime: Runtime, first: str | None) -> None:
        self._app = app
        self._schemes = themes.load_themes(runtime.theme_files(), runtime.report)
        self.current = self._schemes[first or themes.DEFAULT]
        for scheme in self._schemes.values():
            app.register_theme(scheme.to_textual())
        app.theme = self.current.name

    def descriptions(self) -> dict[str, str]:
        """Return a description for each theme's name."""
        return {name: scheme.description for name, scheme in self._schemes.items()}

    def keep(self, name: str) -> None:
        """Switch to a theme, and remember it for the next run."""
        raise NotImplementedError

    def pick(self) -> None:
        """Let the user choose a theme from a list, with a preview."""
        raise NotImplementedError
