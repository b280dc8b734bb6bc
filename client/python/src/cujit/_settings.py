"""Which daemon a client uses, from its arguments and the CUJIT_* variables."""

import os
from dataclasses import dataclass

from cujit._errors import RequestError
from cujit._values import StrPath, wrong_type


@dataclass(frozen=True)
class Settings:
    """Empty means unset. Paths are absolute, so that the process may change its folder."""

    address: str
    dir: str
    ca_file: str
    certificate_file: str
    key_file: str
    token_file: str


def _path(what: str, given: object, variable: str) -> str:
    if not isinstance(given, str | os.PathLike | None):
        raise wrong_type(what, "a path", given)
    path = os.fspath(given or os.environ.get(variable, ""))
    return os.path.abspath(path) if path else ""


def _address(text: str) -> str:
    scheme, _, path = ("unix", "", text) if text.startswith("/") else text.partition(":")
    if scheme in ("unix", "local") and path:
        return f"{scheme}:{os.path.abspath(path.removeprefix('//'))}"
    host, _, port = text.removeprefix("tls://").rpartition(":")
    if not text or (host and "/" not in host and port.isdecimal() and int(port) < 2**16):
        return text
    raise RequestError(
        f"the address {text!r} is none of unix:PATH, local:PATH, HOST:PORT and tls://HOST:PORT"
    )


def read_settings(
    address: str | None,
    dir: StrPath | None,
    ca_file: StrPath | None,
    certificate_file: StrPath | None,
    key_file: StrPath | None,
    token_file: StrPath | None,
) -> Settings:
    if not isinstance(address, str | None):
        raise wrong_type("address", "str", address)
    if address and dir:
        raise RequestError("give address or dir, not both")
    return Settings(
        "" if dir else _address(address or os.environ.get("CUJIT_ADDRESS", "")),
        _path("dir", dir, "CUJIT_DIR"),
        _path("ca_file", ca_file, "CUJIT_CLIENT_CA"),
        _path("certificate_file", certificate_file, "CUJIT_CLIENT_CERT"),
        _path("key_file", key_file, "CUJIT_CLIENT_KEY"),
        _path("token_file", token_file, "CUJIT_CLIENT_TOKEN_FILE"),
    )
