"""Installs micromamba from conda-forge into FOLDER/env, with py-rattler."""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(folder: Path) -> None:
    """Solves for micromamba on this machine and links it under `folder`."""
    records = await rattler.solve(
        ["conda-forge"],
        ["micromamba >=2,<3"],
        gateway=rattler.Gateway(cache_dir=folder / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, target_prefix=folder / "env", cache_dir=folder / "pkgs", show_progress=False
    )


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1])))
