"""Receives the spans of a command that `treetop run` or `treetop capture --otlp` starts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from treetop.api import Context, printable
from treetop_plugins.capture.faults import warn_user
from treetop_plugins.capture.journal import Journal
from treetop_plugins.capture.no_proxy import no_proxy_variables
from treetop_plugins.capture.options import ServerSettings
from treetop_plugins.capture.otlp.collectors import Collectors
from treetop_plugins.capture.otlp.exporter_settings import SIGNALS, ExporterSettings
from treetop_plugins.capture.otlp.receiver import TRACES_PATH, Receiver
from treetop_plugins.capture.run.command_line import CommandLine
from treetop_plugins.capture.run.dotenv_files import DotenvFiles, find_dotenv_files
from treetop_plugins.capture.serving import serving

_COLLECTOR_VARIABLES = (
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_PROTOCOL",
    "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL",
)
_SDK_DEFAULTS = {
    "OTEL_BSP_SCHEDULE_DELAY": "500",
    # With the default of 128, a long conversation's messages crowd its token counts out.
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "10000",
}
# A slow collector gets this long to take the last batch. It is the exporters' own default timeout.
_LAST_BATCH_S = 10


class SpanReceiver(NamedTuple):
    """What a wrapper needs of the receiver. Both fields are empty if it could not be used."""

    variables: dict[str, str]
    """The variables to add to the command's environment."""
    logs: list[Path]
    """The event logs that hold the spans. They are complete once the block has ended."""


@contextmanager
def receiving_spans(context: Context, name: str, command: Sequence[str]) -> Iterator[SpanReceiver]:
    """Run the receiver for one command while the block runs, with `name` on its logs.

    If the user's own collector could not be served through the receiver, it starts nothing and
    says why on standard error.
    """
    files = find_dotenv_files(context, CommandLine(command, context.cwd))
    env = files.agreed_values() | dict(context.env)
    if reason := _doubt_about_collector(files, env) or _reason_to_stay_out(env):
        warn_user(f"spans are not read, and go where they would without treetop: {reason}.")
        yield SpanReceiver({}, [])
        return
    allowed_hosts = context.settings(ServerSettings).allowed_hosts
    with Journal(name, context) as journal:
        receiver = Receiver(journal.add, Collectors(env))
        with serving(receiver, allowed_hosts=allowed_hosts, grace_s=_LAST_BATCH_S) as url:
            variables = _otel_variables(env, url) | no_proxy_variables(env)
            yield SpanReceiver(variables, journal.paths)
    if receiver.unread_reason:
        warn_user(f"some spans are not counted: {receiver.unread_reason}.")


def _doubt_about_collector(files: DotenvFiles, env: Mapping[str, str]) -> str | None:
    """Name a file from which the command may or may not take its collector, if there is one."""
    for name in _COLLECTOR_VARIABLES:
        if name not in env and (path := files.doubt_about(name)):
            return f"the command may take {name} from {printable(str(path))}"
    return None


def _reason_to_stay_out(env: Mapping[str, str]) -> str | None:
    """Say why the user's collector cannot be served through the receiver, if it cannot."""
    if ExporterSettings(env, "traces").may_use_grpc():
        return (
            "your collector may take gRPC. If the command exports over HTTP, set "
            "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
        )
    for signal in SIGNALS:
        settings = ExporterSettings(env, signal)
        if settings.get("CLIENT_CERTIFICATE"):
            return "your collector takes a client certificate"
        try:
            httpx.URL(settings.own("ENDPOINT") or "")
            httpx.URL(settings.shared("ENDPOINT") or "")
        except httpx.InvalidURL:
            return f"your collector's endpoint for {signal} is no URL"
    return None


def _otel_variables(env: Mapping[str, str], receiver_url: str) -> dict[str, str]:
    """Return the variables that send spans to the receiver, and keep the user's other choices."""
    variables = {name: value for name, value in _SDK_DEFAULTS.items() if not env.get(name)}
    variables["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = receiver_url + TRACES_PATH
    if any(ExporterSettings(env, signal).may_use_grpc() for signal in SIGNALS):
        # The shared variables would turn logs or metrics away from their gRPC collector.
        protocol_variable = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
    else:
        protocol_variable = "OTEL_EXPORTER_OTLP_PROTOCOL"
        variables["OTEL_EXPORTER_OTLP_ENDPOINT"] = receiver_url
    if ExporterSettings(env, "traces").get("PROTOCOL") is None:
        variables[protocol_variable] = "http/protobuf"
    return variables
