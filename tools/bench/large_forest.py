"""Times `compile --no-verify` on forests of 255-leaf trees, as a whole process.

Usage: tools/dev exec python tools/bench/large_forest.py build/bin/onnx2expr [--keep FOLDER]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import onnx
from measure import measure

LEAVES = 255
FEATURES = 100


def grow_tree(random: np.random.Generator) -> list[int]:
    """Splits random leaves, as leaf-wise trainers do. Gives each node's first child, or 0 for a leaf."""
    children = [0]
    leaves = [0]
    while len(leaves) < LEAVES:
        node = leaves.pop(int(random.integers(len(leaves))))
        children[node] = len(children)
        leaves += [len(children), len(children) + 1]
        children += [0, 0]
    return children


def make_forest(trees: int) -> onnx.ModelProto:
    """Every threshold and leaf is different, which is the most work for the compiler."""
    random = np.random.default_rng(0)
    children = np.concatenate([grow_tree(random) for _ in range(trees)])
    is_leaf = children == 0
    tree_ids, node_ids = np.divmod(np.arange(children.size), 2 * LEAVES - 1)
    node = onnx.helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=random.integers(FEATURES, size=children.size).tolist(),
        nodes_values=random.normal(size=children.size).tolist(),
        nodes_missing_value_tracks_true=random.integers(2, size=children.size).tolist(),
        nodes_truenodeids=children.tolist(),
        nodes_falsenodeids=np.where(is_leaf, 0, children + 1).tolist(),
        target_treeids=tree_ids[is_leaf].tolist(),
        target_nodeids=node_ids[is_leaf].tolist(),
        target_ids=[0] * trees * LEAVES,
        target_weights=random.normal(scale=0.01, size=trees * LEAVES).tolist(),
    )
    inputs = [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", FEATURES])]
    outputs = [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["N", 1])]
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("ai.onnx.ml", 3)]
    graph = onnx.helper.make_graph([node], "forest", inputs, outputs)
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)


def main() -> None:
    parser = argparse.ArgumentParser(description="Times the compilation of large forests.")
    parser.add_argument("program", help="the onnx2expr executable")
    parser.add_argument("--keep", type=Path, help="a folder for the models and their packages")
    arguments = parser.parse_args()
    print("trees  leaves  wall s  CPU s  peak MB")
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for trees in (100, 1000):
            model = folder / f"forest_{trees}.onnx"
            onnx.save(make_forest(trees), model)
            cost = measure([arguments.program, "compile", model, "-o", model.with_suffix(""), "--no-verify"])
            times = f"{cost.wall_seconds:6.2f}  {cost.cpu_seconds:5.2f}"
            print(f"{trees:5}  {LEAVES:6}  {times}  {cost.megabytes:7.0f}")


if __name__ == "__main__":
    main()
