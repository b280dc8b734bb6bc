"""Compiles the repository's .proto files to descriptors whenever the package is built.

Descriptors, unlike generated modules, suit every Protobuf runtime.
"""

import subprocess
import sys
from importlib import resources
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


# Its number of type parameters differs between versions of hatchling.
class DescriptorHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if (root / "PKG-INFO").exists():
            return  # A source distribution brings its descriptors.
        subprocess.run(
            [
                sys.executable,
                "-m",
                "grpc_tools.protoc",
                f"--proto_path={resources.files('grpc_tools') / '_proto'}",
                "--proto_path=../../proto",
                "--include_imports",
                "--descriptor_set_out=src/cujit/api.binpb",
                "cujit/v1/local.proto",
                "cujit/v1/services.proto",
            ],
            cwd=root,
            check=True,
        )
