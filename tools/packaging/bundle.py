"""Copies the shared libraries that binaries need to a folder beside them, so that they run on any Linux."""

import importlib.metadata
import json
import os
import platform
import re
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

ENVIRONMENT = Path(sys.prefix).resolve()
WHEELS = ENVIRONMENT / "wheels"


def needed_libraries(binaries: Iterable[Path]) -> dict[str, Path]:
    """Where the loader finds each library, by name. The system's own are left out."""
    libraries = {}
    for binary in binaries:
        listing = subprocess.check_output(["ldd", binary], text=True)
        if "not found" in listing:
            raise RuntimeError(f"{binary} needs a library that is missing:\n{listing}")
        for name, path in re.findall(r"^\s*(\S+) => (.+) \(0x", listing, re.MULTILINE):
            resolved = Path(path).resolve()
            if resolved.is_relative_to(ENVIRONMENT) or name.startswith("libonnx2expr"):
                libraries[name] = resolved
    return libraries


def bundle(
    binaries: Sequence[Path], libraries: dict[str, Path], folder: Path, prefix: str = ""
) -> list[Path]:
    """Returns all the binaries, the copied libraries included.

    With a `prefix`, the copies stay apart from other versions of the same libraries in one process: the
    loader shares a library by its name, and a GNU unique symbol among all libraries that define it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    copies = [Path(shutil.copy(source, folder / (prefix + name))) for name, source in libraries.items()]
    subprocess.run([f"{platform.machine()}-conda-linux-gnu-strip", "--strip-unneeded", *copies], check=True)
    for binary in [*binaries, *copies]:
        search_path = f"$ORIGIN/{os.path.relpath(folder, binary.parent)}"
        _patchelf(binary, "--force-rpath", "--set-rpath", search_path)
        if prefix:
            _patchelf(
                binary, *(word for name in libraries for word in ("--replace-needed", name, prefix + name))
            )
    if prefix:
        for copy in copies:
            _patchelf(copy, "--set-soname", copy.name)
        for binary in [*binaries, *copies]:
            _weaken_unique_symbols(binary)
    return [*binaries, *copies]


def glibc_needed(binaries: Iterable[Path]) -> tuple[int, int]:
    versions = (re.findall(rb"\0GLIBC_(\d+)\.(\d+)", binary.read_bytes()) for binary in binaries)
    return max((int(major), int(minor)) for found in versions for major, minor in found)


def copy_licenses(libraries: Iterable[Path], folder: Path) -> None:
    """Lists the packages that the libraries come from, each with the licence texts that it ships."""
    files = {str(path.relative_to(ENVIRONMENT)) for path in libraries if path.is_relative_to(ENVIRONMENT)}
    # This one is all headers, so it is inside our own library.
    files.add("include/nlohmann/json.hpp")
    folder.mkdir(parents=True)
    lines = []
    for record_file in sorted(ENVIRONMENT.glob("conda-meta/*.json")):
        record = json.loads(record_file.read_text(encoding="utf-8"))
        if files.isdisjoint(record["files"]):
            continue
        lines.append(f"{record['name']} {record['version']}: {record['license']}\n")
        texts = Path(record["extracted_package_dir"]) / "info" / "licenses"
        if texts.is_dir():
            shutil.copytree(texts, folder / record["name"])
    lines.append(_copy_onnx_runtime_license(folder / "onnxruntime"))
    (folder / "bundled.txt").write_text("".join(lines), encoding="utf-8")


def _copy_onnx_runtime_license(folder: Path) -> str:
    """It comes from a wheel, not from conda-forge. Returns its line of the list."""
    folder.mkdir()
    for name in ("LICENSE", "ThirdPartyNotices.txt"):
        shutil.copy(WHEELS / "onnxruntime" / name, folder)
    (wheel,) = importlib.metadata.distributions(name="onnxruntime", path=[str(WHEELS)])
    return f"{wheel.name} {wheel.version}: MIT\n"


def _patchelf(binary: Path, *arguments: str) -> None:
    subprocess.run(["patchelf", *arguments, binary], check=True)


def _weaken_unique_symbols(binary: Path) -> None:
    """Turns STB_GNU_UNIQUE into STB_WEAK in a 64-bit little-endian ELF file, as no tool does."""
    dynamic_symbols, unique, weak, symbol_size, info_offset = 11, 10, 2, 24, 4
    image = bytearray(binary.read_bytes())
    (table,) = struct.unpack_from("<Q", image, 0x28)
    entry_size, entries = struct.unpack_from("<HH", image, 0x3A)
    for entry in range(entries):
        _, kind, _, _, start, size = struct.unpack_from("<IIQQQQ", image, table + entry * entry_size)
        if kind != dynamic_symbols:
            continue
        for info in range(start + info_offset, start + size, symbol_size):
            if image[info] >> 4 == unique:
                image[info] = weak << 4 | image[info] & 0xF
    binary.write_bytes(image)
