"""The public API, for plugins and for programs that write an event log.

Everything here keeps working in later releases.
"""

from treetop.api._alerts import Alert, AlertSettings, Severity
from treetop.api._decoding import decoder, digest, epoch, head, signature_class
from treetop.api._event_differ import EventDiffer
from treetop.api._event_log import EventDecoder, EventLog
from treetop.api._events import (
    Agent,
    Basis,
    Call,
    Count,
    Event,
    Origin,
    Presence,
    Problem,
    Quota,
    State,
    Stop,
    Tool,
    Usage,
)
from treetop.api._extensions import AlertRule, CellStyle, Column, Notifier
from treetop.api._figures import Figures, Measure
from treetop.api._folders import data_home
from treetop.api._gate import Verdict
from treetop.api._hooks import API_VERSION, Context, UserError, hookimpl
from treetop.api._interaction import Action, PluginScreen, ScreenContext
from treetop.api._models import canonical_model
from treetop.api._prices import Cost, Limits, Price, PriceList, Rates, Tariff
from treetop.api._probes import Desk, Probe
from treetop.api._providers import LogProvider, Poller, ProcessLogs, Provider, Reader, StoreProvider
from treetop.api._reading import Reading, with_reading
from treetop.api._spent import Spent
from treetop.api._text import (
    UNKNOWN,
    format_count,
    format_percent,
    format_quota,
    format_seconds,
    format_time,
    format_tokens,
    format_usd,
    join_label,
    printable,
)
from treetop.api._tool_summary import tool_summary
from treetop.api._tracker import AgentTracker
from treetop.api._view import (
    Activity,
    AgentView,
    Burn,
    CallView,
    Cap,
    CapSource,
    ContextUse,
    Doing,
    InFlightCall,
    PriceAndLimits,
    Progress,
    View,
    Workplace,
)
from treetop.api._watch import Watch

# These are the names that 0.1.0 gave to three of the classes.
Flight = InFlightCall
"""Another name for `InFlightCall`."""
Standing = EventDiffer
"""Another name for `EventDiffer`."""
Terms = PriceAndLimits
"""Another name for `PriceAndLimits`."""

__all__ = [
    "API_VERSION",
    "UNKNOWN",
    "Action",
    "Activity",
    "Agent",
    "AgentTracker",
    "AgentView",
    "Alert",
    "AlertRule",
    "AlertSettings",
    "Basis",
    "Burn",
    "Call",
    "CallView",
    "Cap",
    "CapSource",
    "CellStyle",
    "Column",
    "Context",
    "ContextUse",
    "Cost",
    "Count",
    "Desk",
    "Doing",
    "Event",
    "EventDecoder",
    "EventDiffer",
    "EventLog",
    "Figures",
    "Flight",
    "InFlightCall",
    "Limits",
    "LogProvider",
    "Measure",
    "Notifier",
    "Origin",
    "PluginScreen",
    "Poller",
    "Presence",
    "Price",
    "PriceAndLimits",
    "PriceList",
    "Probe",
    "Problem",
    "ProcessLogs",
    "Progress",
    "Provider",
    "Quota",
    "Rates",
    "Reader",
    "Reading",
    "ScreenContext",
    "Severity",
    "Spent",
    "Standing",
    "State",
    "Stop",
    "StoreProvider",
    "Tariff",
    "Terms",
    "Tool",
    "Usage",
    "UserError",
    "Verdict",
    "View",
    "Watch",
    "Workplace",
    "canonical_model",
    "data_home",
    "decoder",
    "digest",
    "epoch",
    "format_count",
    "format_percent",
    "format_quota",
    "format_seconds",
    "format_time",
    "format_tokens",
    "format_usd",
    "head",
    "hookimpl",
    "join_label",
    "printable",
    "signature_class",
    "tool_summary",
    "with_reading",
]
