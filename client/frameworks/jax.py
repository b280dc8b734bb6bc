"""JAX's persistent compilation cache, where the user has not given it a folder.

JAX makes its key whether or not it has a cache, so no setting has to change.
"""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import machine
from .entry import Entry
from .look_up import About
from .patching import guarded, wrap
from .report import Declined, Reason

TOOL = "jax"
# XLA calls Python while it compiles one of these, and the key has only that function's address.
_CALLS_WHILE_COMPILING = (b"CustomSPMDPartitioning", b"InspectSharding")

# The executables that came from a hit, each with its bytes, by its id. XLA may leave the code out
# when it serialises one that it has only loaded.
_served: dict[int, tuple[Any, bytes]] = {}


def _calls_python(computation: Any) -> bool:
    bytecode = io.BytesIO()
    computation.operation.write_bytecode(bytecode)
    return any(name in bytecode.getvalue() for name in _CALLS_WHILE_COMPILING)


def _check(backend: Any, computation: Any, options: Any, host_callbacks: object) -> None:
    if sys.modules["jax._src.config"].compilation_cache_dir.value:
        raise Declined(Reason.ENVIRONMENT, "jax_compilation_cache_dir is set")
    dump_folder = options.executable_build_options.debug_options.xla_dump_to
    if dump_folder or "xla_dump" in f"{os.environ.get('XLA_FLAGS')} {options.env_option_overrides}":
        raise Declined(Reason.ENVIRONMENT, "XLA is to dump what it compiles")
    # XLA shares the tuning out among them, and would wait in vain for one that has hit.
    if any(device.process_index != backend.process_index() for device in backend.devices()):
        raise Declined(Reason.UNUSUAL_CALL, "the processes of one job compile together")
    if host_callbacks or _calls_python(computation):
        raise Declined(Reason.UNUSUAL_CALL, "a function calls back into Python")


def _forget_unused() -> None:
    """An executable can have no weak reference. Two strong ones are this module's own."""
    for key, pair in list(_served.items()):
        if sys.getrefcount(pair[0]) <= 2:
            _served.pop(key, None)


def _serialise_from_hits(owner: Any, name: str) -> None:
    """For a method whose last argument is an executable."""
    original = getattr(owner, name)

    def serialise(*arguments: Any) -> Any:
        pair = _served.get(id(arguments[-1]))
        return original(*arguments) if pair is None else pair[1]

    setattr(owner, name, serialise)


def _compile(
    original: Callable[..., Any],
    backend: Any,
    computation: Any,
    executable_devices: Any,
    compile_options: Any,
    host_callbacks: Any,
    module_name: str,
    cache_key: str,
) -> Any:
    entry = None
    with guarded(TOOL):
        _forget_unused()
        _check(backend, computation, compile_options, host_callbacks)
        processor = machine.processor() if backend.platform == "cpu" else ""
        packages = machine.packages_beside("jax", "jax", "nvidia")
        about = About(
            module_name,
            options={
                flag.partition("=")[0]: flag for flag in os.environ.get("XLA_FLAGS", "").split()
            },
            toolkit={
                "JAX": sys.modules["jax"].__version__,
                "platform": backend.platform,
                "packages": packages,
            },
        )
        asked = Entry(TOOL, about, cache_key, processor, packages)
        for value in asked.values(hold=True):
            # One that this machine cannot load leaves the next slot to be filled.
            with suppress(RuntimeError):
                loaded = backend.deserialize_executable(value, executable_devices, compile_options)
                _served[id(loaded)] = loaded, value
                asked.taken()
                return loaded
        entry = asked
    try:
        executable = original(
            backend,
            computation,
            executable_devices,
            compile_options,
            host_callbacks,
            module_name,
            cache_key,
        )
        if entry is not None:
            with guarded(TOOL):
                entry.hand_in(backend.serialize_executable(executable))
            entry.release()
        return executable
    finally:
        if entry is not None:
            entry.release(failed=True)


def back_executables(compiler: Any) -> None:
    _serialise_from_hits(compiler.xc.Client, "serialize_executable")
    if hasattr(compiler.xc.LoadedExecutable, "serialize"):
        _serialise_from_hits(compiler.xc.LoadedExecutable, "serialize")
    wrap((compiler, "_compile_and_write_cache", _compile))
