"""Exports the benchmark's own models, as folders that `in_vespa bench` takes.

    python tools/vespa/export_models.py DIR

DIR/rankers holds common rankers that the optimizer was never tuned on, DIR/hard holds kinds that suit
onnx() better than expressions, DIR/held_out holds a dozen that no cost was fitted to, DIR/movement holds
single data-movement operators, and DIR/large holds two transformers. Weights are random, but for those of
MiniLM, which is downloaded from Hugging Face.
Needs torch, transformers, onnx, scikit-learn, skl2onnx, lightgbm, onnxmltools and onnxruntime.
"""

import sys
from pathlib import Path

import numpy as np
import skl2onnx
import torch
from export_held_out import export_held_out
from export_large import export_large
from export_rankers import export_rankers
from exporting import export, ids, mlp, save_tabular, training_rows
from onnxruntime.quantization import QuantType, quantize_dynamic
from sklearn.ensemble import RandomForestClassifier
from torch import cat, nn, randn


def export_hard_cases(root: Path) -> None:
    export(
        root / "bag_of_100_ids",
        lambda m, query, terms: m.out(m.table(terms).amax(1) * query),
        {"query": randn(1, 64), "terms": ids(1, 100)},
        table=nn.Embedding(9000, 64),
        out=nn.Linear(64, 1),
    )
    export(
        root / "document_lstm",
        lambda m, query, terms: m.out(cat([m.lstm(m.table(terms))[0][:, -1], query], 1)),
        {"query": randn(1, 16), "terms": ids(1, 12)},
        table=nn.Embedding(500, 24),
        lstm=nn.LSTM(24, 48, batch_first=True),
        out=mlp(64, 32, 1),
    )
    first = [nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    export(
        root / "match_pyramid",
        lambda m, query, terms: m.out(m.image((query @ terms.transpose(1, 2)).unsqueeze(1)).flatten(1)),
        {"query": randn(1, 8, 32), "terms": randn(1, 32, 32)},
        image=nn.Sequential(*first, nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.AvgPool2d(2)),
        out=mlp(256, 32, 1),
    )
    export(
        root / "document_bilstm",
        lambda m, query, terms: (m.lstm(terms)[0].amax(1) * query).sum(1),
        {"query": randn(1, 128), "terms": randn(1, 16, 48)},
        lstm=nn.LSTM(48, 64, batch_first=True, bidirectional=True),
    )
    export(root / "quantized_large", lambda m, x: m.out(x), {"x": randn(1, 512)}, out=mlp(512, 1024, 256, 1))
    quantized = root / "quantized_large" / "model.onnx"
    quantize_dynamic(quantized, quantized, weight_type=QuantType.QInt8)
    rows, targets = training_rows()
    grades = np.digitize(targets, np.quantile(targets, [0.2, 0.4, 0.6, 0.8]))
    forest = RandomForestClassifier(50, max_depth=7, random_state=0).fit(rows, grades)
    save_tabular(root / "forest_of_5_classes", skl2onnx.to_onnx(forest, rows[:1], options={"zipmap": False}))


def export_movement(root: Path) -> None:
    matrix = {"x": randn(64, 32)}
    export(root / "tile", lambda _, x: x.repeat(2, 4), matrix)
    export(root / "tile_rows", lambda _, x: x.repeat(8, 1), matrix)
    export(root / "gather_8", lambda m, rows: m.table(rows), {"rows": ids(8)}, table=nn.Embedding(10000, 64))
    export(
        root / "gather_128", lambda m, rows: m.table(rows), {"rows": ids(128)}, table=nn.Embedding(10000, 64)
    )
    export(root / "reshape_heads", lambda _, x: x.reshape(64, 4, 8).permute(1, 0, 2).reshape(4, 512), matrix)
    export(root / "reshape_chain", lambda _, x: x.reshape(8, 256).reshape(16, 2, 64).reshape(32, 64), matrix)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.backends.mha.set_fastpath_enabled(False)
    directory = Path(sys.argv[1])
    export_rankers(directory / "rankers")
    export_hard_cases(directory / "hard")
    export_held_out(directory / "held_out")
    export_movement(directory / "movement")
    export_large(directory / "large")
