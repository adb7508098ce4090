"""The parts of the models that the benchmarks generate. Each model scores a row `x` as `y`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper


def save_model(
    path: Path, columns: int, nodes: Sequence[NodeProto], initializers: Sequence[TensorProto] = ()
) -> Path:
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", columns])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", 1])
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph(nodes, path.stem, [x], [y], initializers)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
    return path


def forest_node(trees: NDArray[np.int64], columns: int, random: np.random.Generator) -> NodeProto:
    """`trees` has a row for each tree: each node's first child, which its second follows, or 0 for a leaf.

    Every threshold and leaf is different, which is the most work for the compiler.
    """
    children = trees.ravel()
    is_leaf = children == 0
    leaves = int(is_leaf.sum())
    tree_ids, node_ids = np.divmod(np.arange(children.size), trees.shape[1])
    return helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=random.integers(columns, size=children.size).tolist(),
        nodes_values=random.normal(size=children.size).tolist(),
        nodes_missing_value_tracks_true=random.integers(2, size=children.size).tolist(),
        nodes_truenodeids=children.tolist(),
        nodes_falsenodeids=np.where(is_leaf, 0, children + 1).tolist(),
        target_treeids=tree_ids[is_leaf].tolist(),
        target_nodeids=node_ids[is_leaf].tolist(),
        target_ids=[0] * leaves,
        target_weights=random.normal(scale=0.01, size=leaves).tolist(),
    )
