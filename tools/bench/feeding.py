"""Times `onnx2expr feed` beside a script with orjson and ONNX Runtime, on all cores.

python tools/bench/feeding.py build/bin/onnx2expr [DOCUMENTS]
Needs numpy, onnx, onnxruntime and orjson.
"""

import itertools
import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser
import onnx.utils
import onnxruntime
import orjson
from measure import measure

WIDTH = 192
BATCH = 1000
TOWERS = """<ir_version: 9, opset_import: ["" : 18]>
towers (float[N,64] q, float[N,192] d) => (float[N,1] y) <int64[1] last = {1}, float[N,64] v> {
    a = MatMul(d, w1)  b = Relu(a)  c = MatMul(b, w2)  v = LpNormalization(c)
    p = Mul(q, v)  y = ReduceSum(p, last)
}"""


def write_inputs(folder: Path, documents: int) -> None:
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(TOWERS)
    for name, shape in {"w1": (WIDTH, 256), "w2": (256, 64)}.items():
        weights = random.normal(scale=0.1, size=shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, folder / "m.onnx")
    onnx.utils.extract_model(folder / "m.onnx", folder / "tower.onnx", ["d"], ["v"])
    with (folder / "in.jsonl").open("wb") as feed:
        for number in range(documents):
            fields = {"title": f"Item number {number}", "d": random.normal(size=WIDTH).astype(np.float32)}
            feed.write(as_line({"put": f"id:shop:m::{number}", "fields": fields}))


def as_line(document: object) -> bytes:
    return bytes(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE))


@cache
def tower() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(Path(sys.argv[2]) / "tower.onnx", options)


def prepare(lines: list[bytes]) -> bytes:
    """It adds only the vector, and no guard."""
    documents = [orjson.loads(line) for line in lines]
    sources = np.array([document["fields"]["d"] for document in documents], np.float32)
    for document, vector in zip(documents, tower().run(None, {"d": sources})[0], strict=True):
        document["fields"]["v"] = vector
    return b"".join(map(as_line, documents))


def batches(path: Path) -> Iterator[list[bytes]]:
    with path.open("rb") as feed:
        while batch := list(itertools.islice(feed, BATCH)):
            yield batch


def run_script(folder: Path) -> None:
    with multiprocessing.Pool() as pool, (folder / "out.jsonl").open("wb") as output:
        output.writelines(pool.imap(prepare, batches(folder / "in.jsonl")))


def compare(program: str, documents: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder, documents)
        options = ["-o", f"{folder}/app", "--input", "q=query(q)", "--store", "d"]
        subprocess.run([program, "compile", folder / "m.onnx", *options], check=True, capture_output=True)
        sides: dict[str, list[str | Path]] = {
            "feed": [
                program,
                "feed",
                folder / "app",
                "--data",
                folder / "in.jsonl",
                "-o",
                folder / "out.jsonl",
            ],
            "script": [sys.executable, __file__, "--script", folder],
        }
        for name, command in sides.items():
            (folder / "out.jsonl").unlink(missing_ok=True)
            cost = measure(command, runs=1)
            print(
                f"{name:<8}{cost.wall_seconds:6.1f} s{cost.cpu_seconds:6.1f} s of CPU{cost.megabytes:6.0f} MB"
            )


if __name__ == "__main__":
    if sys.argv[1] == "--script":
        run_script(Path(sys.argv[2]))
    else:
        compare(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000)
