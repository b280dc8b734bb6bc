"""Triton's compiled kernels, its tuning results, and the C modules through which it launches.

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
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import machine
from .entry import Entry
from .look_up import About
from .patching import guarded, wrap
from .report import Declined, Reason

TOOL = "triton"
# Each asks for something that only a real compile does.
_KNOBS = ("always_compile", "override", "dump_ir", "use_ir_loc")
_DUMP_PREFIXES = ("TRITON_", "MLIR_", "LLVM_", "NVPTX_", "AMDGCN_")
# The last version of marshal's format that every Python can read.
_MARSHAL_VERSION = 4


class _Compiling(threading.local):
    # The entries that this thread's call of triton.compile has looked up. None outside of one.
    entries: dict[str, Entry] | None = None
    # That call's arguments, by name.
    arguments: Mapping[str, Any] = {}


_compiling = _Compiling()
# For each cache manager, the single file that it has just failed to find.
_missed: weakref.WeakKeyDictionary[Any, tuple[str, Entry]] = weakref.WeakKeyDictionary()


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
    _compiling.arguments = dict(zip(("target", "options"), more), src=src, **named)
    try:
        return original(src, *more, **named)
    finally:
        _compiling.entries, _compiling.arguments = outer, {}
        for entry in entries.values():
            entry.release(failed=True)


def _about(filename: str) -> About:
    """Of the kernel that this thread is compiling."""
    named = _compiling.arguments
    source: dict[str, object] = {}
    options: dict[str, object] = {}
    # What Triton's other kinds of source, or its next release, lack is just left unsaid.
    with suppress(AttributeError, LookupError, TypeError):
        kernel = named["src"]
        options.update(named.get("options") or {}, target=named.get("target"))
        options.update(sys.modules["triton._C.libtriton"].get_cache_invalidating_env_vars())
        source["the kernel or what it calls"] = kernel.fn.cache_key[:12]
        names = kernel.fn.arg_names
        options.update(kernel.signature)
        options.update({names[place[0]]: value for place, value in kernel.constants.items()})
        options["aligned arguments"] = [
            names[place[0]] for place, facts in kernel.attrs.items() if facts
        ]
    toolkit = {"Triton": getattr(sys.modules["triton"], "__version__", "")}
    return About(filename.removesuffix(".json"), source, options, toolkit)


def _get_group(original: Callable[..., Any], self: Any, filename: str) -> Any:
    group = original(self, filename)
    if group or _compiling.entries is None:
        return group
    with guarded(TOOL):
        binary_only = _check_settings().compilation.store_binary_only
        entry = Entry(TOOL, _about(filename), self.key, filename, binary_only)
        _compiling.entries[self.key] = entry
        for value in entry.values(hold=True):
            del _compiling.entries[self.key]
            files = marshal.loads(value)
            self.put_group(filename, {name: self.put(data, name) for name, data in files.items()})
            entry.taken()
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


def _left_out_of_key(filename: str) -> object:
    """What a file depends on beside Triton's key. None if it is not one that cujit keeps."""
    triton = sys.modules["triton"]
    if filename.endswith(".autotune.json"):
        driver = triton.runtime.driver.active
        return driver.get_device_interface().get_device_name(driver.get_current_device())
    # Each holds the name of the random folder that it was built in, so gcc itself never hits.
    if filename.startswith(("cuda_utils.", "__triton_launcher.")) and not triton.knobs.build.impl:
        return triton.__version__, machine.c_toolchain()
    return None


def _get_file(original: Callable[..., Any], self: Any, filename: str) -> Any:
    path = original(self, filename)
    with guarded(TOOL):
        if path is None and (rest := _left_out_of_key(filename)) is not None:
            _check_settings()
            entry = Entry(
                TOOL, About(filename, toolkit={"machine": rest}), self.key, filename, rest
            )
            # With no lease: ranks may have to run a kernel together in order to time it.
            for value in entry.values(hold=False):
                path = self.put(value, filename)
                entry.taken()
                return path
            _missed[self] = filename, entry
    return path


def _put(
    original: Callable[..., Any], self: Any, data: Any, filename: str, *more: Any, **named: Any
) -> Any:
    path = original(self, data, filename, *more, **named)
    with guarded(TOOL):
        if self in _missed and _missed[self][0] == filename:
            _missed.pop(self)[1].hand_in(Path(path).read_bytes())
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
