"""Wraps a framework's functions, provided that they are as expected."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from .connection import FROM_SIGNAL_HANDLER
from .report import Declined, Reason, log_event, report

# An attribute that marks a function as wrapped.
_WRAPPED = "_cujit_wrapped"


@contextmanager
def guarded(tool: str) -> Iterator[None]:
    """For cujit's own steps. If one fails, the framework goes on as if cujit were not there."""
    try:
        yield
    except Declined as declined:
        report(tool, declined)
    except Exception as error:
        if hasattr(error, FROM_SIGNAL_HANDLER):
            raise
        why = f"its interface is not as expected ({type(error).__name__}: {error})"
        report(
            tool, Declined(Reason.UNUSUAL_CALL, str(error) if isinstance(error, OSError) else why)
        )


def attach(tool: str, hook: str, module: ModuleType) -> None:
    if tool not in os.environ.get("CUJIT_TOOLS", tool).split(","):
        return log_event("declined", tool, problem="--only or --skip leaves it out")
    with guarded(tool):
        getattr(importlib.import_module(f".{tool}", __package__), hook)(module)
        log_event("loaded", tool)


def _wrapped(original: Any, wrapper: Callable[..., Any]) -> Any:
    if isinstance(original, (classmethod, staticmethod)):
        return type(original)(_wrapped(original.__func__, wrapper))
    # After a reload. The outer of two wrappers would wait for the inner one's lease.
    if hasattr(original, _WRAPPED):
        return original
    _, *ours = inspect.signature(wrapper).parameters.values()
    expected = [given.name for given in ours if given.kind == given.POSITIONAL_OR_KEYWORD]
    found = list(inspect.signature(original).parameters)
    takes_more = len(expected) < len(ours)
    if (found[: len(expected)] if takes_more else found) != expected:
        raise TypeError(f"{original.__qualname__} takes ({', '.join(found)})")

    @functools.wraps(original)
    def call(*arguments: Any, **named: Any) -> Any:
        return wrapper(original, *arguments, **named)

    setattr(call, _WRAPPED, True)
    return call


def wrap(*hooks: tuple[Any, str, Callable[..., Any]]) -> None:
    """Replaces all of these functions, each given by its owner and its name, or raises.

    A wrapper takes the original function, and then parameters of the same names as that has.
    """
    made = [_wrapped(vars(owner)[name], wrapper) for owner, name, wrapper in hooks]
    for (owner, name, _), function in zip(hooks, made):
        setattr(owner, name, function)
