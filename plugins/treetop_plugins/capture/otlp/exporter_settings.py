"""Reads the `OTEL_` variables to learn where a program would export without treetop."""

import errno
import socket
from collections.abc import Mapping

SIGNALS = ("traces", "logs", "metrics")
DEFAULT_HTTP_PORT = 4318
_DEFAULT_GRPC_PORT = 4317
_PREFIX = "OTEL_EXPORTER_OTLP_"
_LOCAL_ADDRESSES = (
    (socket.AF_INET, "127.0.0.1"),
    (socket.AF_INET, "0.0.0.0"),
    (socket.AF_INET6, "::1"),
    (socket.AF_INET6, "::"),
)


class ExporterSettings:
    """The settings of a program's exporter for one signal, such as `traces`."""

    def __init__(self, env: Mapping[str, str], signal: str) -> None:
        self._env = env
        self._signal = signal

    def get(self, name: str) -> str | None:
        """Return a setting such as `PROTOCOL`. The signal's own variable comes first."""
        return self.own(name) or self.shared(name)

    def own(self, name: str) -> str | None:
        """Return the variable that applies to this signal alone."""
        return self._env.get(f"{_PREFIX}{self._signal.upper()}_{name}", "").strip() or None

    def shared(self, name: str) -> str | None:
        """Return the variable that applies to all signals."""
        return self._env.get(_PREFIX + name, "").strip() or None

    def may_use_grpc(self) -> bool:
        """Say whether the signal may go to a gRPC collector, whose protocol treetop lacks."""
        if protocol := self.get("PROTOCOL"):
            return protocol.lower() == "grpc"
        endpoint = self.get("ENDPOINT")
        if endpoint is None:
            # The program's code chooses the exporter, and it may choose this collector.
            return is_port_in_use(_DEFAULT_GRPC_PORT)
        is_http_url = endpoint.lower().startswith(("http://", "https://"))
        return not is_http_url or endpoint.rstrip("/").endswith(f":{_DEFAULT_GRPC_PORT}")


def is_port_in_use(port: int) -> bool:
    """Say whether a server on this machine has the port, without sending that server anything."""
    for family, address in _LOCAL_ADDRESSES:
        try:
            with socket.socket(family) as probe:
                # With this option, closed connections and other probes do not count.
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((address, port))
        except OSError as error:
            # Any other error means that the machine lacks this kind of address.
            if error.errno == errno.EADDRINUSE:
                return True
    return False
