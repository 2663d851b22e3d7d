"""Points a command's base-URL variables at treetop, and treetop at where they pointed."""

from collections.abc import Callable, Mapping

import httpx

from treetop.api import UserError
from treetop_plugins.capture.tap.proxy import upstream_url

# A variable that has no default here is tapped only if the user has set it.
_DEFAULT_BASE_URLS = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
    "OPENAI_API_BASE": None,
    "GOOGLE_VERTEX_BASE_URL": None,
    "OPENROUTER_BASE_URL": None,
    "ORCAROUTER_BASE_URL": None,
}


def base_url_variables(
    env: Mapping[str, str], tap_for: Callable[[httpx.URL], str]
) -> dict[str, str]:
    """Return the variables that send a command's model calls through taps.

    `tap_for` takes an upstream's origin, and returns the URL of a tap in front of it.
    """
    variables = {}
    for name in _DEFAULT_BASE_URLS:
        upstream = _upstream_of(name, env)
        if upstream is not None:
            origin = upstream.copy_with(raw_path=b"/")
            # The base URL keeps its path, which some clients look at.
            variables[name] = tap_for(origin) + upstream.raw_path.decode().rstrip("/")
    return variables


def _upstream_of(name: str, env: Mapping[str, str]) -> httpx.URL | None:
    text = env.get(name)
    if not text and name == "OPENAI_BASE_URL":
        text = env.get("OPENAI_API_BASE")  # This is the older name of the same setting.
    text = text or _DEFAULT_BASE_URLS[name]
    if text is None:
        return None
    try:
        return upstream_url(text)
    except ValueError as error:
        raise UserError(f"{name} cannot be used: {error}.") from None


def no_proxy_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that keep a command's traffic to treetop away from a company's proxy.

    That proxy cannot reach this machine's loopback. The tap uses it in the command's place.
    """
    if not any(name.lower() in ("http_proxy", "all_proxy") for name in env):
        return {}
    exempt = env.get("no_proxy") or env.get("NO_PROXY") or ""
    if exempt != "*":
        exempt = f"{exempt},127.0.0.1".lstrip(",")
    return {"no_proxy": exempt, "NO_PROXY": exempt}
