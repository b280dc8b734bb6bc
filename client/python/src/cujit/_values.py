"""Checks the values that callers give, and turns text into the API's bytes and back."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from cujit._errors import RequestError

Text: TypeAlias = str | bytes | bytearray | memoryview
StrPath: TypeAlias = str | os.PathLike[str]


def wrong_type(what: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{what} must be {wanted}, not {type(value).__name__}")


def to_bytes(what: str, value: object) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if not isinstance(value, str):
        raise wrong_type(what, "str or bytes", value)
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise RequestError(f"{what} is not valid text: {error}") from None


def to_name(what: str, value: object) -> bytes:
    """As to_bytes, where a path will do too."""
    return os.fsencode(value) if isinstance(value, os.PathLike) else to_bytes(what, value)


def to_word(what: str, value: object) -> str:
    """Text for a `string` field, which must be UTF-8."""
    if not isinstance(value, str):
        raise wrong_type(what, "str", value)
    return value.encode(errors="backslashreplace").decode()


def to_choice(what: str, value: object, choices: Mapping[str, str]) -> str:
    if not isinstance(value, str):
        raise wrong_type(what, "str", value)
    if value not in choices:
        raise RequestError(f"{what} is {value!r}, but must be one of {', '.join(choices)}")
    return choices[value]


def to_list(value: object) -> Sequence[object]:
    """The items of a sequence. Text is one item, never its characters."""
    return value if isinstance(value, Sequence) and not isinstance(value, Text) else [value]


def name_text(data: bytes) -> str:
    """A name or a path, which to_bytes turns back into the same bytes."""
    return data.decode(errors="surrogateescape")


def log_text(data: bytes) -> str:
    """Text for people, which can always be printed."""
    return data.decode(errors="backslashreplace")
