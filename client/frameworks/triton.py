"""Triton's compiled kernels and tuning results.

Triton's own folder stays the first place to look, and holds every file as before. Its public way
to name another cache manager is a variable, which would take the place of the user's own and be
inherited by programs that cannot import this. So the default manager's methods are wrapped.
"""

from __future__ import annotations

import json
import marshal
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .entry import Entry
from .patching import guarded, wrap
from .report import Declined, Reason

TOOL = "triton"
_TUNING = ".autotune.json"
# Each asks for something that only a real compile does.
_KNOBS = ("always_compile", "override", "dump_ir", "use_ir_loc")
_DUMP_PREFIXES = ("TRITON_", "MLIR_", "LLVM_", "NVPTX_", "AMDGCN_")
# The last version of marshal's format that every Python can read.
_MARSHAL_VERSION = 4


class _Compiling(threading.local):
    # The entries that this thread's call of triton.compile has looked up. None outside of one.
    entries: dict[str, Entry] | None = None


_compiling = _Compiling()


def _check_settings() -> Any:
    """Gives Triton's settings, unless they leave cujit out."""
    knobs = sys.modules["triton.knobs"]
    inductor = sys.modules.get("torch._inductor.config")
    settings = [name for name in _KNOBS if getattr(knobs.compilation, name)]
    settings += [
        name
        for name in os.environ
        if name.startswith(_DUMP_PREFIXES) and "DUMP" in name and name != "TRITON_DUMP_DIR"
        if os.environ[name] not in ("", "0")
    ]
    if knobs.cache.manager_class is not None:
        settings.append("TRITON_CACHE_MANAGER")
    if getattr(inductor, "force_disable_caches", False):
        settings.append("force_disable_caches")
    if settings:
        raise Declined(Reason.ENVIRONMENT, f"{settings[0]} is set")
    return knobs


def _compile(original: Callable[..., Any], src: Any, *more: Any, **named: Any) -> Any:
    outer, entries = _compiling.entries, dict[str, Entry]()
    _compiling.entries = entries
    try:
        return original(src, *more, **named)
    finally:
        _compiling.entries = outer
        for entry in entries.values():
            entry.release(failed=True)


def _get_group(original: Callable[..., Any], self: Any, filename: str) -> Any:
    group = original(self, filename)
    if group or _compiling.entries is None:
        return group
    with guarded(TOOL):
        binary_only = _check_settings().compilation.store_binary_only
        entry = _compiling.entries[self.key] = Entry(TOOL, self.key, filename, binary_only)
        for value in entry.values(hold=True):
            del _compiling.entries[self.key]
            files = marshal.loads(value)
            self.put_group(filename, {name: self.put(data, name) for name, data in files.items()})
            return original(self, filename)
    return group


def _put_group(
    original: Callable[..., Any], self: Any, filename: str, group: dict[str, str]
) -> Any:
    result = original(self, filename, group)
    if entry := (_compiling.entries or {}).get(self.key):
        with guarded(TOOL):
            files = {name: Path(path).read_bytes() for name, path in group.items()}
            # The key has only the name of that file.
            if json.loads(files[filename]).get("ir_override"):
                raise Declined(Reason.ENVIRONMENT, "ir_override is set")
            entry.hand_in(marshal.dumps(files, _MARSHAL_VERSION))
        entry.release()
    return result


def _tuning_entry(manager: Any, filename: str) -> Entry:
    _check_settings()
    driver = sys.modules["triton.runtime"].driver.active
    model = driver.get_device_interface().get_device_name(driver.get_current_device())
    return Entry(TOOL, manager.key, filename, model)


def _get_file(original: Callable[..., Any], self: Any, filename: str) -> Any:
    path = original(self, filename)
    if path is None and filename.endswith(_TUNING):
        with guarded(TOOL):
            # With no lease: ranks may have to run a kernel together in order to time it.
            for value in _tuning_entry(self, filename).values(hold=False):
                return self.put(value, filename)
    return path


def _put(
    original: Callable[..., Any], self: Any, data: Any, filename: str, *a: Any, **k: Any
) -> Any:
    path = original(self, data, filename, *a, **k)
    # The tuner gives text, and what comes from the daemon is bytes.
    if filename.endswith(_TUNING) and isinstance(data, str):
        with guarded(TOOL):
            _tuning_entry(self, filename).hand_in(data.encode(), timed=False)
    return path


def back_kernels(compiler: Any) -> None:
    manager = sys.modules["triton.runtime.cache"].FileCacheManager
    wrap(
        (compiler, "compile", _compile),
        (manager, "get_group", _get_group),
        (manager, "put_group", _put_group),
        (manager, "get_file", _get_file),
        (manager, "put", _put),
    )
