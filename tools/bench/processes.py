"""Times the onnx2expr program as a whole process: compiling models, and scoring a large CSV file.

Usage: python tools/bench/processes.py build/bin/onnx2expr [compile] [csv] [--models FOLDER] [--rows N]

It needs numpy and onnx, and for `csv` also pandas and onnxruntime.
"""

import argparse
import json
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
from generated import save_model
from measure import Cost, measure
from onnx import helper, numpy_helper

COLUMNS = 50
ROWS_AT_ONCE = 20_000

# What a user would otherwise write. It reads floats directly, and scores in batches that fit the cache.
PANDAS_SCRIPT = """
import sys, numpy, onnxruntime, pandas
model, table, scores = sys.argv[1:]
rows = numpy.ascontiguousarray(pandas.read_csv(table, dtype="float32").to_numpy())
session = onnxruntime.InferenceSession(model)
parts = [session.run(None, {"x": rows[first : first + 4096]})[0] for first in range(0, len(rows), 4096)]
pandas.DataFrame(numpy.concatenate(parts), columns=["score"]).to_csv(scores, index=False)
"""


def save_mlp(path: Path, widths: list[int]) -> Path:
    random = np.random.default_rng(0)
    nodes, initializers = [], []
    value = "x"
    for layer, (rows, columns) in enumerate(pairwise(widths)):
        weights = random.standard_normal((columns, rows), np.float32) / np.float32(rows**0.5)
        initializers.append(numpy_helper.from_array(weights, f"w{layer}"))
        initializers.append(numpy_helper.from_array(random.standard_normal(columns, np.float32), f"b{layer}"))
        result = "y" if columns == 1 else f"g{layer}"
        nodes.append(helper.make_node("Gemm", [value, f"w{layer}", f"b{layer}"], [result], transB=1))
        if columns > 1:
            value = f"h{layer}"
            nodes.append(helper.make_node("Relu", [result], [value]))
    return save_model(path, widths[0], nodes, initializers)


def save_table(path: Path, rows: int) -> Path:
    random = np.random.default_rng(1)
    with path.open("w") as file:
        file.write(",".join(f"f{column}" for column in range(COLUMNS)) + "\n")
        for first in range(0, rows, ROWS_AT_ONCE):
            cells = random.standard_normal((min(ROWS_AT_ONCE, rows - first), COLUMNS))
            np.savetxt(file, cells, fmt="%.6g", delimiter=",")
    return path


def show(name: str, cost: Cost) -> None:
    print(f"{name:50} {cost.wall_seconds:7.2f} {cost.cpu_seconds:7.2f} {cost.megabytes:8.0f}", flush=True)


def shape_options(model: Path) -> list[str]:
    shapes = json.loads((model / "info.json").read_text())["input_shapes"]
    return [f"--shape={name}={','.join(map(str, shape))}" for name, shape in shapes.items()]


def time_compiling(program: str, scratch: Path, models: Path) -> None:
    def time_one(name: str, model: Path, options: list[str]) -> None:
        show(name, measure([program, "compile", model, "-o", scratch / name, *options]))

    quick = ["--no-verify", "--constants", "tbf"]
    large = save_mlp(scratch / "large.onnx", [2048, 2048, 2048, 1])
    time_one("MLP of 8.4 million parameters, unverified", large, quick)
    for model in sorted(info.parent for info in models.glob("*/info.json")):
        if model.name == "cross_mlp_384":
            time_one(f"{model.name}, unverified", model / "model.onnx", [*shape_options(model), *quick])
        time_one(model.name, model / "model.onnx", shape_options(model))


def time_scoring(program: str, scratch: Path, rows: int) -> None:
    model = save_mlp(scratch / "ranker.onnx", [COLUMNS, 64, 32, 1])
    table = save_table(scratch / "rows.csv", rows)
    measure([program, "compile", model, "-o", scratch / "app"], runs=1)
    ours = measure([program, "eval", scratch / "app", "--data", table, "-o", scratch / "ours.csv"])
    theirs = measure([sys.executable, "-c", PANDAS_SCRIPT, model, table, scratch / "theirs.csv"])
    scores = [np.loadtxt(scratch / name, skiprows=1) for name in ("ours.csv", "theirs.csv")]
    np.testing.assert_allclose(scores[0], scores[1], rtol=1e-4, atol=1e-5)
    show(f"eval, {rows} rows of {COLUMNS} columns", ours)
    show("pandas with ONNX Runtime", theirs)
    show("verify, the same rows", measure([program, "verify", model, "--data", table], runs=1))
    wall_ratio = theirs.wall_seconds / ours.wall_seconds
    print(f"eval is {wall_ratio:.1f}x as fast, and {theirs.cpu_seconds / ours.cpu_seconds:.1f}x by CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description="Times the onnx2expr program as a whole process.")
    parser.add_argument("program", help="the onnx2expr executable")
    parser.add_argument("parts", nargs="*", default=["compile", "csv"], help="compile, csv or both")
    parser.add_argument(
        "--models", type=Path, default=Path("../shared/data/models"), help="models to compile"
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    print(f"{'':50} {'wall s':>7} {'CPU s':>7} {'peak MB':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        if "compile" in arguments.parts:
            time_compiling(arguments.program, Path(scratch), arguments.models)
        if "csv" in arguments.parts:
            time_scoring(arguments.program, Path(scratch), arguments.rows)


if __name__ == "__main__":
    main()
