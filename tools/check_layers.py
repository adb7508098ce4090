"""Checks that each folder includes only the folders below it. docs/architecture.md explains the table."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder under src/ may use, besides itself, src/tensor, the public headers, and what those may use.
MAY_USE: dict[str, set[str]] = {
    "tensor": set(),
    "io": set(),
    "ir": set(),
    "eval": {"ir"},
    "onnx/load": set(),
    "onnx/builder": {"eval"},
    "onnx/graph": {"onnx/load", "onnx/builder"},
    "onnx/ops": {"onnx/graph"},
    "onnx/partition": {"onnx/graph"},
    "io/data": {"app", "onnx/load"},
    "opt": {"eval"},
    "vespa": {"opt"},
    "app": {"vespa", "io"},
    "package": {"app"},
    "verify": {"onnx/ops", "io/data", "package"},
    "api": {"verify", "onnx/partition"},
}
CLIENTS = ("include/onnx2expr", "tools/cli", "python")

# Headers that start so may be included only at these places. Those of libonnx are the ones in <>.
CONFINED = {
    ("<onnx/", '"onnx/load/proto.hpp'): ("src/onnx/load/", "src/verify/"),
    # ThreadSanitizer's build replaces this one file.
    ("<tbb/", "<oneapi/"): ("src/eval/kernels/threads.cpp",),
}

INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)[">]', re.MULTILINE)


def layer_of(path: str) -> str | None:
    """The innermost folder of the table that holds this path, which starts below src/."""
    return max((layer for layer in MAY_USE if path.startswith(f"{layer}/")), key=len, default=None)


def reach_of(layer: str) -> set[str]:
    return {"tensor", layer}.union(*(reach_of(used) for used in MAY_USE[layer]))


def fault_in(file: str, mark: str, header: str) -> str | None:
    if {"..", "."} & set(header.split("/")):
        return "an include path starts at src/ or include/"
    if file.startswith("include/"):
        is_standard = "/" not in header and "." not in header
        return (
            None
            if is_standard or header.startswith("onnx2expr/")
            else "public headers use only the standard library"
        )
    own = layer_of(file.removeprefix("src/")) if file.startswith("src/") else None
    used = layer_of(header) if mark == '"' else None
    if used and not (own and used in reach_of(own)):
        return f"{own or 'a client'} may not use {used}"
    for headers, places in CONFINED.items():
        if (mark + header).startswith(headers) and not file.startswith(places):
            return f"only {' and '.join(places)} may"
    return None


def faults(root: Path) -> Iterator[str]:
    for folder in ("src", *CLIENTS):
        for path in sorted((root / folder).rglob("*.[ch]pp")):
            file = path.relative_to(root).as_posix()
            if folder == "src" and not layer_of(file.removeprefix("src/")):
                yield f"{file}: in no folder of the table in {Path(__file__).name}"
            for mark, header in INCLUDE.findall(path.read_text(encoding="utf-8")):
                if fault := fault_in(file, mark, header):
                    yield f"{file}: includes {header}, but {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent)) or None)
