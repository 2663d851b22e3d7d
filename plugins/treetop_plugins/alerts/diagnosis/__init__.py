"""Alerts that explain a fan-out. Each gives its evidence and, where it can, the dollars at stake."""

from functools import partial

from treetop.api import AlertRule, Context, hookimpl


@hookimpl
def treetop_alert_rules(context: Context) -> list[AlertRule]:
    from treetop_plugins.alerts.diagnosis import cache, oddity, progress, spending

    settings = context.alerts
    return [
        AlertRule(kind="straggler", check=partial(progress.straggler, settings)),
        AlertRule(kind="stalled", check=progress.stalled),
        AlertRule(kind="loop", check=partial(progress.loop, settings)),
        AlertRule(kind="cache_miss", check=partial(cache.cold_among_warm, settings)),
        AlertRule(kind="cache_miss", check=partial(cache.collapse, settings)),
        AlertRule(kind="orphan", check=partial(spending.orphan, settings)),
        AlertRule(kind="budget", check=partial(spending.budget, settings)),
        AlertRule(kind="context", check=partial(spending.context, settings)),
        AlertRule(kind="odd_one_out", check=oddity.odd_one_out),
    ]
