"""Installs packages from conda-forge into a folder: conda_install.py FOLDER x86_64|aarch64 PACKAGE..."""

import asyncio
import os
import sys

import rattler

PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


async def install(folder: str, machine: str, *packages: str) -> None:
    platform = rattler.Subdir(PLATFORMS[machine])
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in (("__glibc", "2.28"), ("__unix", "0"))
    ]
    records = await rattler.solve(["conda-forge"], packages, platforms=[platform, "noarch"], virtual_packages=system)
    await rattler.install(records, folder, platform=platform, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    os._exit(0)  # rattler's threads can abort an interpreter that is shutting down
