"""Makes the self-contained archive and wheel from a finished build. `tools/dev package` calls it."""

import argparse
import base64
import hashlib
import platform
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import nanobind

import bundle

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PROGRAMS = ["bin/onnx2expr", "libexec/onnx2expr-runner"]


def cmake(*arguments: str | Path) -> None:
    subprocess.run(["cmake", *arguments], check=True, stdout=sys.stderr)


def build_extension(python: Path, installed: Path, build: Path) -> Path:
    cmake(
        *("-S", ROOT / "python", "-B", build, "-G", "Ninja", "--log-level=WARNING"),
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
        f"-DPython_EXECUTABLE={python}",
        f"-Dnanobind_ROOT={nanobind.cmake_dir()}",
        f"-Donnx2expr_ROOT={installed}",
    )
    cmake("--build", build)
    return next(build.glob("_core.*.so"))


def make_archive(installed: Path, version: str, stage: Path, destination: Path) -> Path:
    tree = stage / f"onnx2expr-{version}-linux-{platform.machine()}"
    shutil.copytree(installed, tree, symlinks=True)
    shutil.copy(ROOT / "README.md", tree)
    binaries = [*(tree / name for name in PROGRAMS), (tree / "lib/libonnx2expr.so").resolve()]
    libraries = bundle.needed_libraries(binaries)
    bundle.bundle(binaries, libraries, tree / "lib")
    bundle.copy_licenses(libraries.values(), tree / "licenses")

    path = destination / f"{tree.name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(tree, tree.name)
    return path


def metadata(version: str) -> str:
    extras = PROJECT["optional-dependencies"]
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {PROJECT['name']}",
        f"Version: {version}",
        f"Summary: {PROJECT['description']}",
        f"Requires-Python: {PROJECT['requires-python']}",
        *(f"Requires-Dist: {need}" for need in PROJECT["dependencies"]),
        *(f"Provides-Extra: {extra}" for extra in extras),
        *(f'Requires-Dist: {need}; extra == "{extra}"' for extra in extras for need in extras[extra]),
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join([*lines, "", (ROOT / PROJECT["readme"]).read_text(encoding="utf-8")])


def zip_wheel(tree: Path, record_name: str, path: Path) -> None:
    record = []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for file in sorted(file for file in tree.rglob("*") if file.is_file()):
            name, content = file.relative_to(tree).as_posix(), file.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            record.append(f"{name},sha256={digest},{len(content)}\n")
            wheel.writestr(
                zipfile.ZipInfo.from_file(file, name, strict_timestamps=False), content, wheel.compression
            )
        wheel.writestr(record_name, "".join(record) + f"{record_name},,\n")


def make_wheel(installed: Path, extensions: list[Path], version: str, stage: Path, destination: Path) -> Path:
    tree = stage / "wheel"
    package, info = tree / "onnx2expr", tree / f"onnx2expr-{version}.dist-info"
    shutil.copytree(ROOT / "python/onnx2expr", package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in PROGRAMS:
        shutil.copytree((installed / name).parent, (package / name).parent)
    binaries = [
        *(package / name for name in PROGRAMS),
        *(Path(shutil.copy(extension, package)) for extension in extensions),
    ]
    libraries = bundle.needed_libraries(binaries)
    del libraries["libgcc_s.so.1"]  # A process has one unwinder, the system's.
    bundled = bundle.bundle(binaries, libraries, package / "lib", prefix="onnx2expr-")
    bundle.copy_licenses(libraries.values(), info / "licenses")

    major, minor = bundle.glibc_needed(bundled)
    tag = f"cp311-abi3-manylinux_{major}_{minor}_{platform.machine()}"
    scripts = "".join(f"{name} = {function}\n" for name, function in PROJECT["scripts"].items())
    (info / "METADATA").write_text(metadata(version), encoding="utf-8")
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: onnx2expr\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    (info / "entry_points.txt").write_text(f"[console_scripts]\n{scripts}")

    path = destination / f"onnx2expr-{version}-{tag}.whl"
    zip_wheel(tree, f"{info.name}/RECORD", path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev package", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--stable-abi-python", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--to", type=Path, default=ROOT / "dist", help="where to leave the files")
    parser.add_argument("--wheel-only", action="store_true")
    options = parser.parse_args()

    stage = options.build / "package"
    installed = stage / "installed"
    shutil.rmtree(stage, ignore_errors=True)
    cmake("--install", options.build, "--prefix", installed, "--strip")
    version = subprocess.check_output([installed / "bin/onnx2expr", "--version"], text=True).split()[-1]
    # nanobind reaches the stable ABI only from 3.12 on, so one wheel holds two extensions.
    extensions = [
        build_extension(Path(sys.executable), installed, options.build / "extension-3.11"),
        build_extension(options.stable_abi_python, installed, options.build / "extension-abi3"),
    ]
    options.to.mkdir(parents=True, exist_ok=True)
    print(make_wheel(installed, extensions, version, stage, options.to))
    if not options.wheel_only:
        print(make_archive(installed, version, stage, options.to))


if __name__ == "__main__":
    main()
