"""Times the program on models of a usual size and of ten times that, and compares time and memory.

Usage: tools/dev exec python tools/bench/growth.py build/bin/onnx2expr

Each figure is for the whole process: its processor time, the best of several runs, and its peak memory.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from generated import forest_node, save_model
from measure import Cost, measure
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper, save

MOST_GROWTH = 12
COLUMNS = 50


def weights(name: str, *shape: int) -> TensorProto:
    cells = np.random.default_rng(list(name.encode())).standard_normal(shape, np.float32)
    return numpy_helper.from_array(cells / np.float32(shape[0] ** 0.5), name)


def compiling(folder: Path, nodes: list[NodeProto], initializers: list[TensorProto]) -> list[str]:
    model = save_model(folder / "model.onnx", COLUMNS, nodes, initializers)
    return ["compile", str(model), "-o", str(folder / "app")]


def mlp(folder: Path, widths: list[int]) -> list[str]:
    nodes, initializers = [], []
    value = "x"
    for layer, (rows, columns) in enumerate(zip([COLUMNS, *widths], [*widths, 1], strict=True)):
        initializers.append(weights(f"w{layer}", rows, columns))
        nodes.append(helper.make_node("MatMul", [value, f"w{layer}"], [f"g{layer}"]))
        value = f"h{layer}" if layer < len(widths) else "y"
        nodes.append(helper.make_node("Tanh" if value == "y" else "Relu", [f"g{layer}"], [value]))
    return compiling(folder, nodes, initializers)


def depth(folder: Path, layers: int) -> list[str]:
    return mlp(folder, [64] * layers)


def parameters(folder: Path, count: int) -> list[str]:
    return mlp(folder, [1000, count // 1000])


def width(folder: Path, branches: int) -> list[str]:
    nodes = [helper.make_node("MatMul", ["x", f"w{i}"], [f"g{i}"]) for i in range(branches)]
    nodes += [helper.make_node("Sigmoid", [f"g{i}"], [f"h{i}"]) for i in range(branches)]
    nodes.append(helper.make_node("Sum", [f"h{i}" for i in range(branches)], ["y"]))
    return compiling(folder, nodes, [weights(f"w{i}", COLUMNS, 1) for i in range(branches)])


def trees(folder: Path, count: int) -> list[str]:
    """Each is a full binary tree, in which node n has the children 2n + 1 and 2n + 2."""
    leaves = 64
    node = np.arange(2 * leaves - 1)
    tree = np.where(node < leaves - 1, 2 * node + 1, 0)
    forest = forest_node(np.tile(tree, (count, 1)), COLUMNS, np.random.default_rng(0))
    return compiling(folder, [forest], [])


def columns_model(folder: Path, nodes: list[NodeProto], taken: list[str], given: list[str]) -> list[str]:
    def declared(names: list[str]) -> list[ValueInfoProto]:
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 1]) for name in names]

    graph = helper.make_graph(nodes, "columns", declared(taken), declared(given))
    save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9),
        folder / "model.onnx",
    )
    return ["compile", str(folder / "model.onnx"), "-o", str(folder / "app")]


def inputs(folder: Path, count: int) -> list[str]:
    names = [f"x{i}" for i in range(count)]
    nodes = [
        helper.make_node("Concat", names, ["row"], axis=1),
        helper.make_node("ReduceL2", ["row", "axes"], ["y"]),
    ]
    return columns_model(
        folder, [helper.make_node("Constant", [], ["axes"], value_ints=[1]), *nodes], names, ["y"]
    )


def outputs(folder: Path, count: int) -> list[str]:
    names = [f"y{i}" for i in range(count)]
    nodes = [helper.make_node("LeakyRelu", ["x"], [name], alpha=i / count) for i, name in enumerate(names)]
    return columns_model(folder, nodes, ["x"], names)


def rows(folder: Path, count: int) -> list[str]:
    subprocess.run([sys.argv[1], *mlp(folder, [64, 32])], check=True, capture_output=True)
    block = np.random.default_rng(0).standard_normal((1000, COLUMNS)).round(3)
    lines = "".join(",".join(map(str, row)) + "\n" for row in block.tolist())
    with (folder / "rows.csv").open("w") as table:
        table.write(",".join(f"x[{column}]" for column in range(COLUMNS)) + "\n")
        table.writelines([lines] * (count // len(block)))
    return ["eval", str(folder / "app"), "--data", str(folder / "rows.csv"), "--threads", "1"]


Case = Callable[[Path, int], list[str]]
USUAL_SIZES: dict[Case, int] = {
    depth: 20,
    width: 200,
    parameters: 800_000,
    trees: 300,
    inputs: 5_000,
    outputs: 1_000,
    rows: 100_000,
}


def cost_of(case: Case, size: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return measure([sys.argv[1], *case(Path(folder), size)])


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print("| Kind | Size | Seconds | At 10x | Growth | MB | At 10x | Growth |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    is_linear = True
    for case, size in USUAL_SIZES.items():
        usual, large = cost_of(case, size), cost_of(case, 10 * size)
        time, memory = large.cpu_seconds / usual.cpu_seconds, large.megabytes / usual.megabytes
        print(
            f"| {case.__name__} | {size:,} | {usual.cpu_seconds:.3f} | {large.cpu_seconds:.3f} | {time:.1f}x "
            f"| {usual.megabytes:.0f} | {large.megabytes:.0f} | {memory:.1f}x |",
            flush=True,
        )
        is_linear &= max(time, memory) <= MOST_GROWTH
    return 0 if is_linear else 1


if __name__ == "__main__":
    sys.exit(main())
