"""Compiles the repository's .proto files to descriptors whenever the package is built.

Descriptors, unlike generated modules, suit every Protobuf runtime. deploy/python_wheel.sh also has
this put an install of the programs into the wheel.
"""

import os
import subprocess
import sys
from importlib import resources
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


# Its number of type parameters differs between versions of hatchling.
class DescriptorHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if install := os.environ.get("CUJIT_BUNDLED_INSTALL"):
            # Installers put these under the environment's prefix, so that bin is on its PATH.
            build_data["shared_data"] = {str(path): path.name for path in Path(install).iterdir()}
            build_data["tag"] = "py3-none-manylinux_2_28_x86_64"
            build_data["pure_python"] = False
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
