"""Times `Program.evaluate` beside onnxruntime's `run`, on one document and on many. Needs both packages."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import onnx2expr

# onnxruntime gets the many documents in each of these batch sizes that the model takes, and the best counts.
BATCHES = (1, 64, 1024)
SAMPLE = 1024


def best_seconds(work: Callable[[], Any], rounds: int, calls: int = 1) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        times.append(time.perf_counter() - start)
    return min(times) / calls


def run_in_batches(session: Any, inputs: dict[str, Any], documents: int, batch: int) -> None:
    for first in range(0, documents, batch):
        session.run(None, {name: values[first : first + batch] for name, values in inputs.items()})


def best_batch(session: Any, inputs: dict[str, Any]) -> int:
    times = {}
    for batch in BATCHES:
        try:
            rows = len(session.run(None, {name: values[:batch] for name, values in inputs.items()})[0])
        except Exception:  # The model was exported for one document.
            continue
        if rows == batch:
            times[batch] = best_seconds(partial(run_in_batches, session, inputs, SAMPLE, batch), 2)
    return min(times, key=times.__getitem__)


def ratios(folder: Path, documents: int) -> tuple[float, float]:
    shapes = json.loads((folder / "info.json").read_text(encoding="utf-8"))["input_shapes"]
    program = onnx2expr.compile(folder / "model.onnx", shapes=shapes, verify=False)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    sample = program.sample_inputs(SAMPLE)
    one = {name: values[:1] for name, values in sample.items()}
    many = {name: np.resize(values, (documents, *values.shape[1:])) for name, values in sample.items()}

    ours_one = best_seconds(partial(program.evaluate, one), 10, 20)
    theirs_one = best_seconds(partial(session.run, None, one), 10, 20)
    ours_many = best_seconds(partial(program.evaluate, many), 2)
    theirs_many = best_seconds(
        partial(run_in_batches, session, many, documents, best_batch(session, sample)), 2
    )
    return theirs_one / ours_one, theirs_many / ours_many


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="a folder of models, each with model.onnx and info.json")
    parser.add_argument("--documents", type=int, default=100_000)
    options = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)

    print(f"{'times as fast as onnxruntime':<32}{'1':>8}{options.documents:>10}")
    rows = []
    for folder in sorted(path.parent for path in options.models.glob("*/info.json")):
        rows.append(ratios(folder, options.documents))
        print(f"{folder.name:<32}{rows[-1][0]:>8.2f}{rows[-1][1]:>10.2f}", flush=True)
    one, many = (statistics.geometric_mean(column) for column in zip(*rows, strict=True))
    print(f"{'geometric mean':<32}{one:>8.2f}{many:>10.2f}")


if __name__ == "__main__":
    main()
