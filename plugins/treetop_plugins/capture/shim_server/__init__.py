"""Receives the copies of calls that the Python and Node shims send, and feeds the recorder.

`protocol` describes what is sent, `connection` follows one call, and `server` owns the socket.
"""

from treetop_plugins.capture.shim_server.server import ShimServer, tell_outer_capture

__all__ = ["ShimServer", "tell_outer_capture"]
