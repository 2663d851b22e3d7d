"""Receives the spans of a command that `treetop run` or `treetop capture --otlp` starts."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
from dotenv import dotenv_values

from treetop.api import Context
from treetop_plugins.capture.faults import log_fault, warn_user
from treetop_plugins.capture.journal import Journal
from treetop_plugins.capture.options import ServerSettings
from treetop_plugins.capture.otlp.collectors import Collectors
from treetop_plugins.capture.otlp.exporter_settings import SIGNALS, ExporterSettings
from treetop_plugins.capture.otlp.receiver import TRACES_PATH, Receiver
from treetop_plugins.capture.serving import serving

logger = logging.getLogger(__name__)

_SDK_DEFAULTS = {
    "OTEL_BSP_SCHEDULE_DELAY": "500",
    # With the default of 128, a long conversation's messages crowd its token counts out.
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "10000",
}
# A slow collector gets this long to take the last batch. It is the exporters' own default timeout.
_LAST_BATCH_S = 10
_GRPC_NOTICE = (
    "spans are not read, so that your gRPC collector gets them as before. "
    "If the command exports over HTTP, set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf."
)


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
    env = _dotenv_variables(command) | dict(context.env)
    collectors = _collectors_if_usable(env)
    if collectors is None:
        yield SpanReceiver({}, [])
        return
    allowed_hosts = context.settings(ServerSettings).allowed_hosts
    with Journal(name, context) as journal:
        receiver = Receiver(journal.add, collectors)
        with serving(receiver, allowed_hosts=allowed_hosts, grace_s=_LAST_BATCH_S) as url:
            variables = _otel_variables(env, url) | _no_proxy_variables(env)
            yield SpanReceiver(variables, journal.paths)
    if receiver.unread_reason:
        warn_user(f"some spans are not counted: {receiver.unread_reason}.")


def _collectors_if_usable(env: Mapping[str, str]) -> Collectors | None:
    if ExporterSettings(env, "traces").may_use_grpc():
        warn_user(_GRPC_NOTICE)
        return None
    try:
        return Collectors(env)
    except (OSError, ValueError, httpx.InvalidURL) as error:
        log_fault(logger, "The collector's settings cannot be used.", error)
        warn_user(
            "spans are not read, because treetop cannot use your collector's URL, proxy or "
            f"certificates ({type(error).__name__})."
        )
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


def _no_proxy_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Keep the spans away from a company's proxy, which cannot reach this machine's loopback."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in env):
        return {}
    exempt = env.get("no_proxy") or env.get("NO_PROXY") or ""
    if exempt != "*":
        exempt = f"{exempt},127.0.0.1".lstrip(",")
    return {"no_proxy": exempt, "NO_PROXY": exempt}


def _dotenv_variables(command: Sequence[str]) -> dict[str, str]:
    """Read the nearest `.env` at or above the command's Python script, or the current folder."""
    with suppress(OSError, ValueError):
        scripts = [Path(word) for word in command if word.endswith(".py")]
        start = scripts[0].resolve().parent if scripts else Path.cwd()
        for folder in (start, *start.parents):
            if (folder / ".env").is_file():
                values = dotenv_values(folder / ".env")
                return {name: value for name, value in values.items() if value is not None}
    return {}
