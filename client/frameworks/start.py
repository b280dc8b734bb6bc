"""Has each framework's cache backed by cujit, once the program imports the module that holds it.

This module is a finder in sys.meta_path. attach.c puts it there when Python loads a framework, and
executes it in the middle of an import. So it imports nothing until one of those modules is complete.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# The name under which the other files of this folder are imported.
PACKAGE = "_cujit_frameworks"
# For each module of a framework: the file that changes it, and the function that does so.
HOOKS = {
    "triton.compiler.compiler": ("triton", "back_kernels"),
    "torch._inductor.codecache": ("inductor", "back_graphs"),
    "torch._functorch._aot_autograd.autograd_cache": ("inductor", "back_autograd"),
    "torch._inductor.runtime.autotune_cache": ("inductor", "back_tuning"),
    "torch._inductor.select_algorithm": ("inductor", "watch_collectives"),
    "jax._src.compiler": ("jax", "back_executables"),
}
# The modules that find_spec is at work on.
finding: "set[str]" = set()


def attach(name: str, module: "ModuleType") -> None:
    import contextlib
    import importlib

    # The installation may have been removed under the program.
    with contextlib.suppress(Exception):
        importlib.import_module(f"{PACKAGE}.patching").attach(*HOOKS[name], module)


class Loader:
    """Stands in for a module's loader, until the module runs."""

    def __init__(self, loader: "Any") -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        attach(module.__spec__.name, module)


def find_spec(
    name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
) -> "ModuleSpec | None":
    """Leaves the finding to the other finders, which may ask this one in turn."""
    if name not in HOOKS or name in finding:
        return None
    finding.add(name)
    try:
        for finder in sys.meta_path:
            spec: Any = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
            if spec:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = Loader(spec.loader)
                return spec  # type: ignore[no-any-return]
        return None
    finally:
        finding.discard(name)


sys.modules[PACKAGE] = type(sys)(PACKAGE)
sys.modules[PACKAGE].__path__ = [__file__.rpartition("/")[0]]
