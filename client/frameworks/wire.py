"""As much of Protobuf's encoding as the messages of a look_up need. Fields go by their numbers."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def field(number: int, value: float | bytes, *more: bytes) -> bytes:
    """A number, or some bytes, or a message that consists of those fields."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 1) + struct.pack("<d", value)
    size = len(value) + sum(map(len, more))
    return b"".join([_varint(number << 3 | 2), _varint(size), value, *more])


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for index, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, at + index + 1
    raise ValueError("a number does not end")


def fields_of(data: bytes) -> Iterator[tuple[int, Any]]:
    """Each field's number and its value: an int, a float or bytes. Raises ValueError."""
    at = 0
    while at < len(data):
        tag, at = _read_varint(data, at)
        number, kind = divmod(tag, 8)
        if kind == 0:
            whole, at = _read_varint(data, at)
            yield number, whole
            continue
        size, at = _read_varint(data, at) if kind == 2 else (8, at)
        if kind > 2 or at + size > len(data):
            raise ValueError("a field is damaged")
        value = data[at : at + size]
        yield number, value if kind == 2 else struct.unpack("<d", value)[0]
        at += size


def parse(data: bytes) -> dict[int, Any]:
    """The last value of each field."""
    return dict(fields_of(data))
