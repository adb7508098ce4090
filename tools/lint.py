"""Runs every linter, on the given files or on the whole project. `tools/dev lint` calls it.

usage: lint.py BUILD_DIR [FILE...]
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The environment's GCC searches this folder by itself, so the compile commands leave it out.
LIBRARIES = f"{sys.prefix}/include"


def passes(*command: str) -> bool:
    """Runs a command, and shows its output only if it fails."""
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def project_files() -> list[str]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return [name for name in names if (ROOT / name).is_file()]


def precompile_for_clang(commands: list[dict[str, str]], folder: Path) -> None:
    """Clang cannot read GCC's precompiled headers, so the commands get ones of its own."""
    included = re.compile(r" -include (\S*/(\w+)\.dir/cmake_pch\.hxx)")
    for entry in commands:
        found = included.search(entry["command"])
        if found is None:
            continue
        header, precompiled = found[1], folder / f"{found[2]}.pch"
        if entry["file"].endswith("cmake_pch.hxx.cxx"):
            flags = shlex.split(entry["command"][: found.start()])[1:]
            command = [
                "clang++-22",
                *flags,
                "-w",
                "-isystem",
                LIBRARIES,
                "-fpch-instantiate-templates",
                header,
            ]
            subprocess.run([*command, "-o", str(precompiled)], check=True)
        entry["command"] = entry["command"].replace(found[0], f" -include-pch {precompiled}")


def clang_tidy_passes(build: Path, files: list[str]) -> bool:
    """Headers are checked with the sources that include them."""
    commands = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    database = build / "lint"
    database.mkdir(exist_ok=True)
    precompile_for_clang(commands, database)
    (database / "compile_commands.json").write_text(json.dumps(commands), encoding="utf-8")
    built = {entry["file"] for entry in commands}
    sources = [name for name in files if name.endswith(".cpp")]
    unbuilt = [name for name in sources if str(ROOT / name) not in built]
    for name in unbuilt:
        print(f"clang-tidy skips {name}, which this configuration does not build")
    tidy = partial(passes, "clang-tidy", "--quiet", f"--extra-arg=-isystem{LIBRARIES}", "-p", str(database))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(tidy, (name for name in sources if name not in unbuilt))))


def lint(build: Path, files: list[str]) -> dict[str, bool]:
    cpp = [name for name in files if name.endswith((".cpp", ".hpp"))]
    python = [name for name in files if name.endswith((".py", ".pyi"))]
    typed = [name for name in python if "tests" not in Path(name).parts]
    return {
        "layers": passes(sys.executable, "tools/check_layers.py"),
        "clang-format": not cpp or passes("clang-format", "--dry-run", "--Werror", *cpp),
        "ruff check": not python or passes("ruff", "check", *python),
        "ruff format": not python or passes("ruff", "format", "--diff", *python),
        "mypy": not typed or passes("mypy", *typed),
        "clang-tidy": clang_tidy_passes(build, cpp),
    }


if __name__ == "__main__":
    chosen = [os.path.relpath(name, ROOT) for name in sys.argv[2:]]
    results = lint(Path(sys.argv[1]), chosen or project_files())
    failed = [name for name, passed in results.items() if not passed]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else None)
