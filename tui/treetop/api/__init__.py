"""All that a plugin, or a program that writes an event log, may import. It keeps working in later releases."""

from treetop.api._alerts import Alert, AlertSettings
from treetop.api._decoding import decoder, digest, epoch, head, signature_class
from treetop.api._event_log import EventDecoder, EventLog
from treetop.api._events import Agent, Basis, Call, Count, Event, Problem, State, Stop, Tool, Usage
from treetop.api._extensions import AlertRule, Column, Notifier
from treetop.api._figures import Figures
from treetop.api._hooks import API_VERSION, Context, UserError, hookimpl
from treetop.api._models import canonical_model
from treetop.api._prices import Cost, Limits, Price, PriceList, Rates, Tariff
from treetop.api._providers import LogProvider, Poller, Provider, Reader, StoreProvider
from treetop.api._standing import Standing
from treetop.api._text import format_percent, format_seconds, format_tokens, format_usd, printable
from treetop.api._view import (
    Activity,
    AgentView,
    Burn,
    CallView,
    Cap,
    Flight,
    Progress,
    Terms,
    View,
)

__all__ = [
    "API_VERSION",
    "Activity",
    "Agent",
    "AgentView",
    "Alert",
    "AlertRule",
    "AlertSettings",
    "Basis",
    "Burn",
    "Call",
    "CallView",
    "Cap",
    "Column",
    "Context",
    "Cost",
    "Count",
    "Event",
    "EventDecoder",
    "EventLog",
    "Figures",
    "Flight",
    "Limits",
    "LogProvider",
    "Notifier",
    "Poller",
    "Price",
    "PriceList",
    "Problem",
    "Progress",
    "Provider",
    "Rates",
    "Reader",
    "Standing",
    "State",
    "Stop",
    "StoreProvider",
    "Tariff",
    "Terms",
    "Tool",
    "Usage",
    "UserError",
    "View",
    "canonical_model",
    "decoder",
    "digest",
    "epoch",
    "format_percent",
    "format_seconds",
    "format_tokens",
    "format_usd",
    "head",
    "hookimpl",
    "printable",
    "signature_class",
]
