"""Finds the settings that name something which does not exist, for `treetop doctor`."""

from treetop.api import Problem, UserError
from treetop.engine.runtime import Runtime
from treetop.reports import layout
from treetop.ui.theme_files import load_themes, report_if_unknown


def check_names(runtime: Runtime) -> None:
    """Report an unknown theme, kind of alert, column or action as a problem."""
    themes = load_themes(runtime.theme_files(), runtime.report)
    report_if_unknown(runtime.config.theme, themes, runtime.report)
    _check_muted_alerts(runtime)
    _check_columns(runtime)
    if runtime.config.keys:
        _check_keys(runtime)


def _check_muted_alerts(runtime: Runtime) -> None:
    kinds = sorted({rule.kind for rule in runtime.rules})
    unknown = [kind for kind in runtime.config.alerts.mute if kind not in kinds]
    if unknown:
        message = f"no alert is called {unknown[0]!r}; choose from {', '.join(kinds)}"
        runtime.report(Problem(message, "[alerts] mute"))


def _check_columns(runtime: Runtime) -> None:
    columns = layout.all_columns(runtime.plugins.registered("treetop_columns"), runtime.report)
    try:
        layout.check_keys(runtime.config.columns, columns)
    except UserError as error:
        runtime.report(Problem(str(error), "config"))


def _check_keys(runtime: Runtime) -> None:
    # These load Textual, which is slow, and which nothing else here needs.
    from treetop.ui.keys import ACTIONS, known_overrides
    from treetop.ui.plugin_entries import collect_entries

    actions = ACTIONS | collect_entries(runtime).key_actions()
    try:
        known_overrides(runtime, actions)
    except UserError as error:
        runtime.report(Problem(str(error), "config"))
