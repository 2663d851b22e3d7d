"""The error with which the receiver turns a request away."""

from opentelemetry.proto.trace.v1.trace_pb2 import Status
from starlette.responses import JSONResponse, Response

JSON = "application/json"
PROTOBUF = "application/x-protobuf"


class Refusal(Exception):
    """Ends a request with an HTTP status, and a message for the sender."""

    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.message = message

    def response(self, media_type: str) -> Response:
        """Return the message as a google.rpc.Status, in the encoding of the request."""
        if media_type != PROTOBUF:
            return JSONResponse({"message": self.message}, self.status)
        # A span's status has its message in the same field, which saves a dependency.
        encoded = Status(message=self.message).SerializeToString()
        return Response(encoded, self.status, media_type=PROTOBUF)


def too_large(limit: str) -> Refusal:
    """Return the refusal of a body that is over a limit, such as "64 MB"."""
    return Refusal(413, f"the body is over {limit}; send smaller batches")
