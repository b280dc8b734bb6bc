"""JAX's persistent compilation cache, where the user has not given it a folder.

JAX makes its key whether or not it has a cache, so no setting has to change.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

from . import machine
from .entry import Entry
from .patching import guarded, wrap
from .report import Declined, Reason

TOOL = "jax"


def _check(backend: Any, options: Any, host_callbacks: object) -> None:
    if sys.modules["jax._src.config"].compilation_cache_dir.value:
        raise Declined(Reason.ENVIRONMENT, "jax_compilation_cache_dir is set")
    dump_folder = options.executable_build_options.debug_options.xla_dump_to
    if dump_folder or "xla_dump" in f"{os.environ.get('XLA_FLAGS')} {options.env_option_overrides}":
        raise Declined(Reason.ENVIRONMENT, "XLA is to dump what it compiles")
    # XLA shares the tuning out among them, and would wait in vain for one that has hit.
    if any(device.process_index != backend.process_index() for device in backend.devices()):
        raise Declined(Reason.UNUSUAL_CALL, "the processes of one job compile together")
    if host_callbacks:
        raise Declined(Reason.UNUSUAL_CALL, "a function calls back into Python")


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
        _check(backend, compile_options, host_callbacks)
        processor = machine.processor() if backend.platform == "cpu" else ""
        asked = Entry(TOOL, cache_key, processor, machine.packages_beside("jax", "jax", "nvidia"))
        for value in asked.values(hold=True):
            return backend.deserialize_executable(value, executable_devices, compile_options)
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
    wrap((compiler, "_compile_and_write_cache", _compile))
