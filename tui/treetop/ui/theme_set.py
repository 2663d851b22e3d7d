"""The themes that the user can choose from, and the one that is in use."""

from textual.app import App

from treetop.engine.runtime import Runtime
from treetop.ui.screens.base import LiveScreen
from treetop.ui.textual_theme import to_textual
from treetop.ui.theme_files import DEFAULT_THEME, ThemeMemory, load_themes, report_if_unknown
from treetop.ui.themes import PLAIN, Theme

_SIXTEEN_COLOUR_THEME = "16-colour"


class ThemeSet:
    """Owns the loaded themes, and switches the application between them on the screen's thread.

    `current` gives the styles for our own lines. Textual is told about a theme only when it is
    shown, so that the others cost the first frame nothing.
    """

    def __init__(self, app: App[int], runtime: Runtime, first: str | None) -> None:
        """`first` names the theme for this run, in place of the remembered or configured one."""
        self._app = app
        self._memory = ThemeMemory(runtime.state_dir, runtime.config.theme)
        self._themes = load_themes(runtime.theme_files(), runtime.report)

        wanted = first or self._memory.recall()
        report_if_unknown(wanted, self._themes, runtime.report)
        self._name = wanted if wanted and wanted in self._themes else self._default_name()
        self.current = self._for_terminal(self._name)
        self._install_first_theme()

    def descriptions(self) -> dict[str, str]:
        """Return a description for each theme's name."""
        return {name: theme.description for name, theme in self._themes.items()}

    def keep(self, name: str) -> None:
        """Switch to a theme, and remember it for the next run."""
        self._show(name)
        self._memory.remember(name)

    def pick(self) -> None:
        """Let the user choose a theme from a list, with a preview."""
        from treetop.ui.screens.picker import Picker

        original = self._name

        def keep_or_restore(name: str | None) -> None:
            if name is None:
                self._show(original)
            else:
                self.keep(name)

        picker = Picker("theme", self.descriptions(), original, preview=self._show)
        self._app.push_screen(picker, keep_or_restore)

    def _default_name(self) -> str:
        if self._app.console.color_system in ("standard", "windows"):
            return _SIXTEEN_COLOUR_THEME
        return DEFAULT_THEME

    def _for_terminal(self, name: str) -> Theme:
        """Return a theme as this terminal can show it. With the themes disabled there is none."""
        if self._app.no_color or name not in self._themes:
            return PLAIN
        if self._app.console.color_system == "256":
            return self._themes[name].in_256_colours()
        return self._themes[name]

    def _install_first_theme(self) -> None:
        app = self._app
        # Textual's own themes lack the variables that our stylesheets use.
        for name in list(app.available_themes):
            app.unregister_theme(name)
        textual_theme = to_textual(self.current)
        app.register_theme(textual_theme)
        # Assigning to `app.theme` would parse all CSS a second time, which takes about 10 ms.
        app.set_reactive(App.theme, textual_theme.name)
        app.stylesheet.set_variables(app.get_css_variables())
        app.set_class(textual_theme.dark, "-dark-mode", update=False)
        app.set_class(not textual_theme.dark, "-light-mode", update=False)
        app.ansi_color = True  # The terminal's own colours must reach it unconverted.

    def _show(self, name: str) -> None:
        if name == self._name:
            return
        self._name = name
        self.current = self._for_terminal(name)
        textual_theme = to_textual(self.current)
        self._app.register_theme(textual_theme)
        self._app.theme = textual_theme.name
        self._app.call_next(self._repaint)

    def _repaint(self) -> None:
        """Draw our own lines again, also under a dialog. Textual restyles only what CSS colours."""
        for screen in self._app.screen_stack:
            if isinstance(screen, LiveScreen):
                screen.redraw()
            screen.query("*").refresh()
