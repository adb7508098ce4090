"""Checks that each folder includes only the folders below it. docs/architecture.md explains the table."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LIBRARY = {"tensor", "expr", "eval", "load", "graph", "ops", "opt", "emit", "verify", "api"}

# Every folder may also include itself and the public headers.
MAY_USE = {
    "src/tensor": set(),
    "src/expr": {"tensor"},
    "src/eval": {"tensor", "expr"},
    "src/load": {"tensor"},
    "src/graph": {"tensor", "load", "expr", "eval"},
    "src/ops": {"tensor", "graph", "expr"},
    "src/opt": {"tensor", "expr", "eval"},
    "src/emit": {"tensor", "expr"},
    "src/verify": LIBRARY - {"api"},
    "src/api": LIBRARY,
    "include/onnx2expr": set(),
    "tools/cli": set(),
}

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def fault_in(folder: str, header: str) -> str | None:
    used = header.split("/")[0]
    if used == "..":
        return "an include path starts at src/ or include/"
    if folder == "include/onnx2expr":
        is_standard = "/" not in header and "." not in header
        return None if is_standard or used == "onnx2expr" else "public headers use only the standard library"
    if used in LIBRARY and f"src/{used}" != folder and used not in MAY_USE[folder]:
        return f"{folder} may not use {used}"
    if used == "onnx" and folder not in ("src/load", "src/verify"):
        return "ONNX's messages stay in src/load and src/verify"
    return None


def faults(root: Path) -> Iterator[str]:
    for path in sorted(root.glob("src/*/")):
        if f"src/{path.name}" not in MAY_USE:
            yield f"src/{path.name}: not in the table of {Path(__file__).name}"
    for folder in MAY_USE:
        for path in sorted((root / folder).rglob("*.[ch]pp")):
            for header in INCLUDE.findall(path.read_text(encoding="utf-8")):
                if fault := fault_in(folder, header):
                    yield f"{path.relative_to(root)}: includes {header}, but {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent)) or None)
