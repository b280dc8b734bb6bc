"""Lets pip and uv install the whole of cujit from a checkout or a git URL, by having Bazel build it."""

import subprocess
import tempfile
from pathlib import Path
from shutil import move


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """The hook of PEP 517. Gives the wheel's name."""
    with tempfile.TemporaryDirectory() as folder:
        # The clone of a git URL is gone after this, so no server and no output base may outlive it.
        # What was compiled stays in the disk cache.
        bazel = ["./bazelw", "--batch", f"--output_base={folder}/bazel"]
        bazel.append("--host_jvm_args=-XX:TieredStopAtLevel=1")  # Quicker for so short a run.
        links = "--experimental_convenience_symlinks=ignore"
        subprocess.run([*bazel, "run", links, "//deploy:wheel", "--", folder], check=True)
        (wheel,) = Path(folder).glob("*.whl")
        move(wheel, Path(wheel_directory) / wheel.name)
        return wheel.name
