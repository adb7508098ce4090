"""Checks that each folder includes only the folders below it. docs/architecture.md explains the table."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LIBRARY = {"tensor", "io", "expr", "eval", "load", "graph", "ops", "opt", "emit", "verify", "api"}

# Every folder may also include itself and the public headers. Any of src/ may include src/tensor.
MAY_USE: dict[str, set[str]] = {
    "src/tensor": set(),
    "src/io": {"tensor"},
    "src/expr": {"tensor"},
    "src/eval": {"tensor", "expr"},
    "src/load": {"tensor"},
    "src/graph": {"tensor", "load", "expr", "eval"},
    "src/ops": {"tensor", "graph", "expr"},
    "src/opt": {"tensor", "expr", "eval"},
    "src/emit": {"tensor", "io", "expr"},
    "src/verify": LIBRARY - {"api"},
    "src/api": LIBRARY,
    "include/onnx2expr": set(),
    "tools/cli": set(),
    "python": set(),
}

# Headers that start so may be included only at these places.
CONFINED = {
    ("onnx/", "load/proto.hpp"): ("src/load/", "src/verify/"),
    # ThreadSanitizer's build replaces this one file.
    ("tbb/", "oneapi/"): ("src/eval/kernels/threads.cpp",),
}

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def fault_in(folder: str, file: str, header: str) -> str | None:
    parts = header.split("/")
    used = parts[0]
    if ".." in parts or "." in parts:
        return "an include path starts at src/ or include/"
    if folder == "include/onnx2expr":
        is_standard = "/" not in header and "." not in header
        return None if is_standard or used == "onnx2expr" else "public headers use only the standard library"
    if used in LIBRARY and f"src/{used}" != folder and used not in MAY_USE[folder]:
        return f"{folder} may not use {used}"
    for headers, places in CONFINED.items():
        if header.startswith(headers) and not file.startswith(places):
            return f"only {' and '.join(places)} may"
    return None


def faults(root: Path) -> Iterator[str]:
    for path in sorted(root.glob("src/*")):
        if f"src/{path.name}" not in MAY_USE:
            yield f"src/{path.name}: not in the table of {Path(__file__).name}"
    for folder in MAY_USE:
        for path in sorted((root / folder).rglob("*.[ch]pp")):
            file = path.relative_to(root).as_posix()
            for header in INCLUDE.findall(path.read_text(encoding="utf-8")):
                if fault := fault_in(folder, file, header):
                    yield f"{file}: includes {header}, but {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent)) or None)
