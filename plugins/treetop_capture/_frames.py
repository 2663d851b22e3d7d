"""The letters of the frames, which `treetop_plugins.capture.shim_server.protocol` describes."""

# The shim sends these.
BEGIN = b"B"
REQUEST_BYTES = b"Q"
REQUEST_ENDED = b"E"
RESPONSE_HEAD = b"H"
RESPONSE_BYTES = b"D"
END = b"Z"
NOT_WRAPPED = b"W"
UNSEEN = b"U"

# treetop sends these.
GO = b"G"
REFUSE = b"R"
CANCEL = b"X"

LINK_CLOSED = b""
"""This is never sent. A link reports it in place of a frame when its connection has closed."""
