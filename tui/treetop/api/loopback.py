"""Keeps web pages away from a server that listens on loopback.

Any page in the user's browser can send a request to loopback. The browser then names the page in
the `Origin` header. A page can also point its own DNS name at loopback, and that name then shows
in the `Host` header.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from ipaddress import ip_address
from urllib.parse import urlsplit

__all__ = ["foreign_header"]

# Docker and Podman give the last two names to the machine that a container runs on.
_LOCAL_NAMES = ("localhost", "*.localhost", "host.docker.internal", "host.containers.internal")
_MAX_QUOTED_LENGTH = 100


def foreign_header(
    host: str | None, origin: str | None, allowed_hosts: Sequence[str] = ()
) -> str | None:
    """Return a sentence that says why a request must be refused, or None if it may be served.

    Args:
        host: The request's `Host` header, if it has one.
        origin: The request's `Origin` header, if it has one.
        allowed_hosts: Host names or globs, without ports, to accept besides this machine's own.
    """
    if host and not _is_allowed(f"//{host}", allowed_hosts):
        return _reason("Host", host)
    if origin and not _is_allowed(origin, allowed_hosts):
        return _reason("Origin", origin)
    return None


def _reason(header: str, value: str) -> str:
    quoted = ascii(value[:_MAX_QUOTED_LENGTH])
    return f"treetop refused this request, because its {header} {quoted} is not this machine."


def _is_allowed(url: str, allowed_hosts: Sequence[str]) -> bool:
    try:
        name = urlsplit(url).hostname or ""
    except ValueError:
        return False
    name = name.removesuffix(".")
    if any(fnmatchcase(name, pattern.lower()) for pattern in (*_LOCAL_NAMES, *allowed_hosts)):
        return True
    try:
        address = ip_address(name)
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified
