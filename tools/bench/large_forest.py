"""Times `compile --no-verify` on forests of 255-leaf trees, as a whole process.

Usage: tools/dev exec python tools/bench/large_forest.py build/bin/onnx2expr [--keep FOLDER]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from generated import forest_node, save_model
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


def save_forest(path: Path, count: int) -> Path:
    random = np.random.default_rng(0)
    trees = np.array([grow_tree(random) for _ in range(count)])
    return save_model(path, FEATURES, [forest_node(trees, FEATURES, random)])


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
            model = save_forest(folder / f"forest_{trees}.onnx", trees)
            cost = measure([arguments.program, "compile", model, "-o", model.with_suffix(""), "--no-verify"])
            times = f"{cost.wall_seconds:6.2f}  {cost.cpu_seconds:5.2f}"
            print(f"{trees:5}  {LEAVES:6}  {times}  {cost.megabytes:7.0f}")


if __name__ == "__main__":
    main()
