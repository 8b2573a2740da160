"""From a message's bytes to a request, with a bound on the work."""

from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from tsuyaku.concurrency.threads import run_text_work
from tsuyaku.errors import InvalidRequestError
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.uploads import SMALL_BYTES, Upload, UploadBudget

Request = TypeVar("Request", bound=Message)

_VARINT, _LENGTH_DELIMITED = 0, 2  # wire types
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type


async def read_request(
    gateway: Gateway,
    kind: type[Request],
    context: grpc.aio.ServicerContext[Any, Any],
    budget: UploadBudget,
) -> Request:
    """A unary call's one message."""
    with Upload(budget) as upload:
        data = await upload.receive(context.read(), gateway.settings.max_message_bytes)
        if not isinstance(data, bytes):
            raise InvalidRequestError("the call has no message")
        upload.count(len(data))
        return await parse(gateway, kind, data)


async def parse(gateway: Gateway, kind: type[Request], data: bytes) -> Request:
    try:
        if len(data) <= SMALL_BYTES:
            return kind.FromString(data)
        return await run_text_work(_parse_large, gateway, kind, data, size=len(data) // 4)
    except (DecodeError, IndexError):
        raise InvalidRequestError(f"the message is no valid {kind.DESCRIPTOR.name}") from None


def _parse_large(gateway: Gateway, kind: type[Request], data: bytes) -> Request:
    """Protobuf would hold the GIL for most of a second over millions of empty texts."""
    limit = gateway.admission.max_values
    gateway.admission.check_values(_count_fields(memoryview(data), kind.DESCRIPTOR, limit))
    return kind.FromString(data)


def _count_fields(data: memoryview, descriptor: Any, limit: int) -> int:
    """Those of nested messages too. It stops counting past the limit."""
    count = position = 0
    while position < len(data) and count <= limit:
        tag, position = _read_varint(data, position)
        number, wire_type = divmod(tag, 8)
        count += 1
        if wire_type == _VARINT:
            _, position = _read_varint(data, position)
        elif wire_type == _LENGTH_DELIMITED:
            length, start = _read_varint(data, position)
            position = start + length
            field = descriptor.fields_by_number.get(number) if number < 2**29 else None
            if field and field.message_type:
                count += _count_fields(data[start:position], field.message_type, limit - count)
        else:
            position += _FIXED_BYTES.get(wire_type, 0)
    return count


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise DecodeError
