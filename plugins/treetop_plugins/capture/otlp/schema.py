"""OTLP's protobuf schema, cut down to the messages that treetop reads.

Every other message, such as a span's events or an array of a thousand numbers, stays as bytes.
It then costs no more than its size, however many objects it holds.
"""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

_PARSED_FIELDS = (
    "resource_spans",
    "resource",
    "scope_spans",
    "spans",
    "status",
    "attributes",
    "value",
)


def _shallow_pool() -> descriptor_pool.DescriptorPool:
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for message in file.message_type:
            for field in message.field:
                if field.type == field.TYPE_MESSAGE and field.name not in _PARSED_FIELDS:
                    field.type = field.TYPE_BYTES
                    field.label = field.LABEL_OPTIONAL
                    field.ClearField("type_name")
        pool.Add(file)
    return pool


# TracesData has the same encoding as an ExportTraceServiceRequest.
ShallowRequest = message_factory.GetMessageClass(
    _shallow_pool().FindMessageTypeByName(trace_pb2.TracesData.DESCRIPTOR.full_name)
)
