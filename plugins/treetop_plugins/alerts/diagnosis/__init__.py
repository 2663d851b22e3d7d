"""Alerts that explain a fan-out. Each gives its evidence and, where it can, what it has cost."""

from treetop.api import AlertRule, Context, hookimpl


@hookimpl
def treetop_alert_rules(context: Context) -> list[AlertRule]:
    from treetop_plugins.alerts.diagnosis.budget import OverBudget
    from treetop_plugins.alerts.diagnosis.cache_miss import CacheMisses
    from treetop_plugins.alerts.diagnosis.context import FullContext
    from treetop_plugins.alerts.diagnosis.failed import check_failed
    from treetop_plugins.alerts.diagnosis.loop import Loops
    from treetop_plugins.alerts.diagnosis.odd_one_out import find_odd_ones
    from treetop_plugins.alerts.diagnosis.orphan import Orphans
    from treetop_plugins.alerts.diagnosis.quota import FullQuotas
    from treetop_plugins.alerts.diagnosis.runaway import find_runaways
    from treetop_plugins.alerts.diagnosis.siblings import SiblingRule
    from treetop_plugins.alerts.diagnosis.silence import (
        check_needs_you,
        check_open_tool,
        check_stalled,
    )
    from treetop_plugins.alerts.diagnosis.straggler import Stragglers

    settings = context.alerts
    cache_misses = CacheMisses(settings)
    return [
        AlertRule(kind="straggler", check=SiblingRule(Stragglers(settings).compare).check),
        AlertRule(kind="stalled", check=check_stalled),
        AlertRule(kind="open_tool", check=check_open_tool, calm=True),
        AlertRule(kind="needs_you", check=check_needs_you, calm=True),
        AlertRule(kind="failed", check=check_failed),
        AlertRule(kind="runaway", check=SiblingRule(find_runaways).check),
        AlertRule(kind="loop", check=Loops(settings).check),
        AlertRule(kind="cache_miss", check=SiblingRule(cache_misses.compare).check),
        AlertRule(kind="cache_miss", check=cache_misses.check),
        AlertRule(kind="orphan", check=Orphans(settings).check),
        AlertRule(kind="budget", check=OverBudget(settings).check),
        AlertRule.for_all("budget", OverBudget(settings).check_all),
        AlertRule(kind="context", check=FullContext(settings).check),
        AlertRule(kind="odd_one_out", check=SiblingRule(find_odd_ones).check),
        AlertRule.for_all("quota", FullQuotas(settings).check, calm=True),
    ]
