"""Look up, lease and hand in, for a cache of the caller's own."""

import os
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from cujit._api import Message, enum_word, v1
from cujit._calls import Call
from cujit._errors import RequestError
from cujit._transport import OpenCall
from cujit._values import Text, log_text, to_bytes, to_list, to_word, wrong_type

if TYPE_CHECKING:
    from typing_extensions import Self

_RENEWAL_SECONDS = 1


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What the holder of a lease has handed in."""

    outputs: Mapping[str, bytes] = field(repr=False, hash=False)
    log: str
    # "miss": this process has just handed it in. "joined": it has waited for another to.
    cache: Literal["miss", "hit", "joined"] = field(compare=False)


def _outcome_of(response: Message) -> Outcome:
    outcome = response.looked_up.outcome
    cache: Any = enum_word(response.looked_up, "cache")
    outputs = {output.name: output.data for output in outcome.outputs}
    return Outcome(outputs=outputs, log=log_text(outcome.log), cache=cache)


def _items(what: str, given: object) -> list[tuple[str, bytes]]:
    """Sorted, so that a mapping's order is no part of a key."""
    if not isinstance(given, Mapping):
        raise wrong_type(what, "a mapping", given)
    return sorted((to_word(f"a name in {what}", n), to_bytes(n, data)) for n, data in given.items())


def _renew(call: OpenCall, ended: threading.Event) -> None:
    while not ended.wait(_RENEWAL_SECONDS):
        call.send(v1.CompileWithFilesRequest(hand_in={}))


def _hang_up(call: OpenCall, ended: threading.Event, holder: int) -> None:
    if holder == os.getpid():
        ended.set()
        call.close()


class Lease:
    """The right to do the work. The user's other look-ups of it wait, and a thread renews it.

    If it is released or dropped with nothing handed in, or the process dies, one of them gets it.
    """

    def __init__(self, call: OpenCall) -> None:
        self._call = call
        self._ended = threading.Event()
        self._release = weakref.finalize(self, _hang_up, call, self._ended, os.getpid())
        self._renewals = threading.Thread(target=_renew, args=(call, self._ended), daemon=True)
        self._renewals.start()

    def hand_in(
        self, outputs: Mapping[str, Text], *, log: Text = "", store: bool = True
    ) -> Outcome:
        """Ends the lease. Those who wait get these outputs, and with `store` so do later ones."""
        named = [{"name": name, "data": data} for name, data in _items("outputs", outputs)]
        outcome = {"outputs": named, "log": to_bytes("log", log)}
        if self._ended.is_set():
            raise RequestError("the lease has already ended")
        with self:
            self._ended.set()
            self._renewals.join()
            hand_in = {"outcome": outcome, "do_not_store": not store}
            return _outcome_of(self._call.ask(v1.CompileWithFilesRequest(hand_in=hand_in)))

    def release(self) -> None:
        """Ends the lease, if `hand_in` has not. So does leaving a `with` block."""
        self._release()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


def look_up(
    tool: object, build: object, arguments: object, inputs: object
) -> Call[Outcome | Lease]:
    action = v1.Action(
        tool=to_word("tool", tool),
        tool_build=to_bytes("build", build),
        arguments=[to_bytes("an argument", argument) for argument in to_list(arguments)],
    )
    for name, data in _items("inputs", {} if inputs is None else inputs):
        action.inputs.add(name=name.encode(), data=data)

    def read(response: Message) -> Outcome | Lease:
        return Lease(response) if isinstance(response, OpenCall) else _outcome_of(response)

    return Call(v1.LocalRequest(compile_with_files={"look_up": {"action": action}}), read)
