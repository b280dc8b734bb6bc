"""The exceptions. All of them survive pickling, as `multiprocessing` needs."""


class Error(Exception):
    """Any failure of a call. `log` is what the compiler or linker wrote, if one ran."""

    log: str = ""


class CompileError(Error):
    """The input was rejected: it does not compile or link, or the node has no way to take it."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log

    def __str__(self) -> str:
        return f"{super().__str__()}\n{self.log}".rstrip()


class RequestError(Error, ValueError):
    """A mistake in the call or in the client's settings, such as an option that is refused."""


class NotFoundError(Error, LookupError):
    """The cache has no such digest, or the node no such library or toolkit."""


class ServiceError(Error):
    """There is no verdict on the input. `code` names a gRPC status, such as "UNAVAILABLE"."""

    def __init__(self, message: str, code: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.code = code


_CODES = {
    1: "CANCELLED",
    4: "DEADLINE_EXCEEDED",
    7: "PERMISSION_DENIED",
    8: "RESOURCE_EXHAUSTED",
    9: "FAILED_PRECONDITION",
    10: "ABORTED",
    12: "UNIMPLEMENTED",
    13: "INTERNAL",
    14: "UNAVAILABLE",
    15: "DATA_LOSS",
    16: "UNAUTHENTICATED",
}
_INVALID_ARGUMENT = 3
_NOT_FOUND = 5


def error_of_status(code: int, message: str) -> Error:
    """The exception for a google.rpc.Code other than OK."""
    if code == _INVALID_ARGUMENT:
        return RequestError(message)
    if code == _NOT_FOUND:
        return NotFoundError(message)
    if "larger than max" in message:
        message += ". The limit is cujitd --max-message-size."
    return ServiceError(message, _CODES.get(code, "UNKNOWN"))
