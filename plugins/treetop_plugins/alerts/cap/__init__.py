"""Alerts about single responses: near the cap, cut off, lost, or from the wrong model."""

from treetop.api import AlertRule, Context, hookimpl


@hookimpl
def treetop_alert_rules(context: Context) -> list[AlertRule]:
    from treetop_plugins.alerts.cap.cut_off import LostResponses, TruncatedResponses
    from treetop_plugins.alerts.cap.model_mismatch import ModelMismatch
    from treetop_plugins.alerts.cap.near_cap import FinishedNearCap, InFlightNearCap

    settings = context.alerts
    return [
        AlertRule(kind="near_cap", check=FinishedNearCap(settings).check),
        AlertRule(kind="near_cap", check=InFlightNearCap(settings).check, timed=True),
        AlertRule(kind="truncated", check=TruncatedResponses().check),
        AlertRule(kind="lost_response", check=LostResponses().check),
        AlertRule(kind="model_mismatch", check=ModelMismatch().check),
    ]
