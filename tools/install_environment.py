"""Installs conda-forge packages with py-rattler, for machines that have no conda. tools/dev calls it.

usage: install_environment.py PREFIX SPEC...
"""

import asyncio
import sys
from pathlib import Path

from rattler import MatchSpec, PrefixRecord, VirtualPackage, install, solve


async def install_packages(prefix: Path, specs: list[str]) -> None:
    installed = [PrefixRecord.from_path(path) for path in prefix.glob("conda-meta/*.json")]
    wanted = specs + [record.name.normalized for record in installed]
    records = await solve(
        ["conda-forge"],
        [MatchSpec(spec, strict=False) for spec in wanted],
        locked_packages=installed,
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install_packages(Path(sys.argv[1]), sys.argv[2:]))
