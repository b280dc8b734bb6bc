"""Inductor's graph, autograd and tuning caches.

cujit stands behind the local caches. Switching on the remote ones would change Inductor's settings,
which are part of its keys and of the code that it writes.

No lease is held while a graph compiles, since ranks may compile together. The kernels within it are
still compiled once, by the hook for Triton or the launcher of the host compiler.
"""

from __future__ import annotations

import atexit
import functools
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from . import machine
from .entry import Entry
from .look_up import About
from .patching import guarded, wrap
from .report import Declined, Reason

TOOL = "inductor"
# With one of these a compile talks to the other ranks, and would wait in vain for one that has hit.
_COLLECTIVE_SETTINGS = {
    "torch._functorch.config": ("_sync_decision_cross_ranks", "_broadcast_rank0_decision"),
    "torch._inductor.config": (
        "distributed_max_autotune_gemm",
        "aten_distributed_optimizations.enable_overlap_scheduling",
        "aten_distributed_optimizations.spmd_check",
    ),
    "torch._inductor.config_comms": ("runtime_estimations_align_across_all_distributed_ranks",),
}

# What has missed and may yet be saved, by the name of its cache and its key.
_missed: dict[tuple[str, str], Entry] = {}


def _forget_misses(why: str) -> None:
    for (cache, _), entry in list(_missed.items()):
        if cache == "FxGraphCache":
            entry.give_up(why)
    _missed.clear()


if os.environ.get("CUJIT_RUN_LOG"):
    atexit.register(_forget_misses, "Inductor failed to compile it, or did not save it")
    os.register_at_fork(after_in_child=_missed.clear)


def _check_settings(remote_cache: object) -> None:
    if remote_cache:
        raise Declined(Reason.ENVIRONMENT, "it has a remote cache of its own")
    for module, names in _COLLECTIVE_SETTINGS.items():
        for name in names:
            setting: Any = sys.modules.get(module)
            for word in name.split("."):
                setting = getattr(setting, word, None)
            if setting:
                raise Declined(Reason.ENVIRONMENT, f"with {name}, ranks compile together")


def _about_graph(cache: str) -> About:
    """Of the function that this thread is compiling. What this PyTorch does not tell is left unsaid."""
    torch = sys.modules["torch"]
    function = "a function"
    with suppress(AttributeError, LookupError, TypeError):
        traced = torch._guards.TracingContext.try_get().traced_code
        names = [getattr(code, "co_qualname", code.co_name) for code in traced]
        # A module's `forward` may be within a decorator's local function. What the first calls
        # is listed as it returns, so the outermost comes last.
        forwards = [name for name in names if name.endswith(".forward")]
        function = forwards[-1] if "<locals>" in names[0] and forwards else names[0]
    options: dict[str, object] = {"threads": torch.get_num_threads()}
    with suppress(AttributeError, LookupError, TypeError):
        settings = torch._inductor.config
        options.update(
            (name, value)
            for name, value in settings.get_config_copy().items()
            if isinstance(value, (int, str)) and value != settings._config[name].default
        )
    # A variable changes a setting's default. The address of Redis may hold a password.
    for name, value in os.environ.items():
        if name.startswith("TORCHINDUCTOR_") and not name.endswith("_DIR") and "REDIS" not in name:
            options[name] = value
    kind = "graph" if cache == "FxGraphCache" else "autograd"
    return About(f"{function} ({kind})", options=options, toolkit={"PyTorch": torch.__version__})


def _entry(about: About, *key: object) -> Entry:
    version = sys.modules["torch"].version
    build = version.__version__, version.git_version, version.cuda, sys.version_info[:2]
    vectors = machine.processor(), os.environ.get("ATEN_CPU_CAPABILITY")
    return Entry(TOOL, about, build, vectors, *key)


def _fetch(cache: Any, remote_cache: object, key: str) -> Iterator[bytes]:
    """Copies one value after another to the local cache."""
    with guarded(TOOL):
        _check_settings(remote_cache)
        # Code for the CPU has room for so many threads, which PyTorch's key has only from 2.13 on.
        threads = sys.modules["torch"].get_num_threads(), os.cpu_count()
        entry = _entry(_about_graph(cache.__name__), cache.__name__, key, threads)
        _missed.pop((cache.__name__, key), None)
        for content in entry.values(hold=False):
            cache._write_to_local_cache(key, content)
            try:
                yield content
            except GeneratorExit:  # Inductor asks for no other, so the guards of this one hold.
                entry.taken()
                raise
        _missed[cache.__name__, key] = entry


def _candidates(
    original: Callable[..., Any], cls: Any, local: bool, remote_cache: object, key: str
) -> Iterator[Any]:
    yield from original(cls, local, remote_cache, key)
    if local:
        for content in _fetch(cls, remote_cache, key):
            yield from (found for found in original(cls, local, None, key) if content in found)


def _write(cache: str, original: Callable[..., Any], key: str, content: bytes) -> None:
    original(key, content)
    if entry := _missed.pop((cache, key), None):
        with guarded(TOOL):
            # The time of an autograd entry includes that of its graphs, and of their first run.
            entry.hand_in(content, timed=cache == "FxGraphCache")


def _writer_of(cache: Any) -> tuple[Any, str, Callable[..., Any]]:
    return cache, "_write_to_local_cache", functools.partial(_write, cache.__name__)


def back_graphs(codecache: Any) -> None:
    wrap(
        (codecache.GuardedCache, "iterate_over_candidates", _candidates),
        _writer_of(codecache.FxGraphCache),
    )


def _time_collective(original: Callable[..., Any], cls: Any, *more: Any, **named: Any) -> Any:
    """No setting announces this, so the graphs that are being compiled are kept from all ranks."""
    _forget_misses("ranks time an operation of it together")
    return original(cls, *more, **named)


def watch_collectives(select_algorithm: Any) -> None:
    if hasattr(select_algorithm.AlgorithmSelectorCache, "benchmark_collective_choice"):
        wrap(
            (
                select_algorithm.AlgorithmSelectorCache,
                "benchmark_collective_choice",
                _time_collective,
            )
        )


def back_autograd(autograd_cache: Any) -> None:
    wrap(_writer_of(autograd_cache.AOTAutogradCache))


def _tuning_entry(tuning: Any, by_descent: object) -> Entry:
    _check_settings(tuning.remote_cache)
    _, path = tuning.local_cache
    name = os.path.basename(path)
    return _entry(About(f"{name[:8]} (tuning)"), name, tuning.configs_hash, bool(by_descent))


def _read_best(original: Callable[..., Any], self: Any, inductor_meta: Any, configs: Any) -> Any:
    with guarded(TOOL):
        if self.local_cache and not os.path.exists(self.local_cache[1]):
            cache, path = self.local_cache
            entry = _tuning_entry(self, inductor_meta.get("coordinate_descent_tuning"))
            if value := next(entry.values(hold=False), None):
                cache.put(path, json.loads(value))
                entry.taken()
    return original(self, inductor_meta, configs)


def _save(original: Callable[..., Any], self: Any, *more: Any, **named: Any) -> Any:
    result = original(self, *more, **named)
    with guarded(TOOL):
        if self.local_cache:
            with open(self.local_cache[1], "rb") as file:
                value = file.read()
            _tuning_entry(self, json.loads(value)["found_by_coordesc"]).hand_in(value, timed=False)
    return result


def back_tuning(autotune_cache: Any) -> None:
    tuning = autotune_cache.AutotuneCache
    wrap((tuning, "read_best", _read_best), (tuning, "save", _save))
