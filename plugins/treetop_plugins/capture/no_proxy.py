"""Exempts treetop's own servers from the proxy that a command uses."""

from collections.abc import Mapping

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


def no_proxy_variables(settings: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that keep a command's traffic to treetop away from a company's proxy.

    That proxy cannot reach this machine's loopback. The tap uses it in the command's place. Some
    programs send even plain HTTP to the proxy in `HTTPS_PROXY`.
    """
    if not any(name.lower() in _PROXY_VARIABLES for name in settings):
        return {}
    either_list = settings.get("no_proxy") or settings.get("NO_PROXY") or ""
    variables = {}
    for name in ("no_proxy", "NO_PROXY"):
        exempt = settings.get(name) or either_list
        variables[name] = exempt if exempt == "*" else f"{exempt},127.0.0.1".lstrip(",")
    return variables
