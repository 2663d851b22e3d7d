"""Points a command's base-URL and OTLP variables at treetop, and treetop at where they pointed."""

from collections.abc import Callable, Mapping

import httpx

from treetop.api import UserError
from treetop_plugins.capture.otlp.receiver import SIGNALS
from treetop_plugins.capture.tap.proxy import upstream_url

# Those with no default are tapped only if the user has set them.
BASE_URLS = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
    "OPENAI_API_BASE": None,
    "GOOGLE_VERTEX_BASE_URL": None,
    "OPENROUTER_BASE_URL": None,
    "ORCAROUTER_BASE_URL": None,
}
_ENDPOINT, _TRACES_ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
_OTLP_DEFAULTS = {
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    "OTEL_BSP_SCHEDULE_DELAY": "500",
    # With the default of 128, a long conversation's messages crowd its token counts out.
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "10000",
}


def tapped(env: Mapping[str, str], tap_for: Callable[[httpx.URL], str]) -> dict[str, str]:
    """Each base URL keeps its path, which some clients look at."""
    changes = {}
    usual = BASE_URLS | {
        "OPENAI_BASE_URL": env.get("OPENAI_API_BASE") or BASE_URLS["OPENAI_BASE_URL"]
    }
    for name, default in usual.items():
        if text := env.get(name) or default:
            try:
                url = upstream_url(text)
            except ValueError as error:
                raise UserError(f"{name} cannot be used: {error}.") from None
            changes[name] = tap_for(url.copy_with(raw_path=b"/")) + url.raw_path.decode().rstrip(
                "/"
            )
    return changes


def exports_by_grpc(env: Mapping[str, str]) -> bool:
    """The user's own collector speaks a protocol that the receiver cannot pass on."""
    endpoint = env.get(_TRACES_ENDPOINT) or env.get(_ENDPOINT) or ""
    protocol = env.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or env.get(
        "OTEL_EXPORTER_OTLP_PROTOCOL"
    )
    return protocol == "grpc" or (not protocol and endpoint.rstrip("/").endswith(":4317"))


def own_collectors(env: Mapping[str, str]) -> dict[str, str]:
    onward = (
        {path: env[_ENDPOINT].rstrip("/") + path for path in SIGNALS} if env.get(_ENDPOINT) else {}
    )
    return onward | ({"/v1/traces": env[_TRACES_ENDPOINT]} if env.get(_TRACES_ENDPOINT) else {})


def traced(env: Mapping[str, str], receiver: str) -> dict[str, str]:
    defaults = {name: value for name, value in _OTLP_DEFAULTS.items() if not env.get(name)}
    return defaults | {_ENDPOINT: receiver, _TRACES_ENDPOINT: f"{receiver}/v1/traces"}


def around_proxies(env: Mapping[str, str]) -> dict[str, str]:
    """A company's proxy cannot reach this machine's loopback. The tap uses that proxy in the command's place."""
    if not any(name.lower() in ("http_proxy", "all_proxy") for name in env):
        return {}
    exempt = env.get("no_proxy") or env.get("NO_PROXY") or ""
    return dict.fromkeys(
        ("no_proxy", "NO_PROXY"), exempt if exempt == "*" else f"{exempt},127.0.0.1".lstrip(",")
    )
