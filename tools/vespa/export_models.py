"""Exports the benchmark's own models, as folders that `in_vespa bench` takes.

    python tools/vespa/export_models.py DIR

DIR/rankers holds common rankers that the optimizer was never tuned on, DIR/hard holds kinds that suit
onnx() better, and DIR/movement holds single data-movement operators. Weights are random.
Needs torch, onnx, scikit-learn, skl2onnx, lightgbm and onnxmltools.
"""

import json
import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import skl2onnx
import torch
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from torch import Tensor, cat, nn, randn, sigmoid
from torch.nn import functional

Layers = Any
Forward = Callable[..., Tensor]


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self, forward: Forward, layers: dict[str, nn.Module]) -> None:
        super().__init__()
        self.function = forward
        self.layers = nn.ModuleDict(layers)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(self.layers, *inputs)


def describe(folder: Path, shapes: dict[str, list[int]], output: str) -> None:
    query_inputs = [name for name in shapes if name.startswith("query")]
    info = {"input_shapes": shapes, "query_inputs": query_inputs, "score_output": output}
    (folder / "info.json").write_text(json.dumps(info))


def export(folder: Path, forward: Forward, inputs: dict[str, Tensor], **layers: nn.Module) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        Model(forward, layers).eval(),
        tuple(inputs.values()),
        folder / "model.onnx",
        input_names=list(inputs),
        output_names=["score"],
        dynamo=False,
        opset_version=17,
    )
    describe(folder, {name: list(value.shape) for name, value in inputs.items()}, "score")


def mlp(*sizes: int, activation: type[nn.Module] = nn.ReLU, normalized: bool = False) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in pairwise(sizes[:-1]):
        layers += [
            nn.Linear(before, after),
            nn.BatchNorm1d(after) if normalized else nn.Identity(),
            activation(),
        ]
    return nn.Sequential(*layers, nn.Linear(*sizes[-2:]))


def ids(*shape: int) -> Tensor:
    return torch.ones(shape, dtype=torch.int64)


def neumf(m: Layers, user: Tensor, item: Tensor) -> Tensor:
    deep = m.deep(cat([m.users(user), m.items_deep(item)], 1)).relu()
    return sigmoid(m.out(cat([m.users_flat(user) * m.items_flat(item), deep], 1)))


def fibinet(m: Layers, fields: Tensor) -> Tensor:
    rows = m.table(fields)
    rows = rows * m.excite(rows.mean(2)).relu().unsqueeze(2)
    first, second = torch.triu_indices(6, 6, 1).tolist()
    return sigmoid(m.out((m.bilinear(rows)[:, first] * rows[:, second]).flatten(1)))


def product_network(m: Layers, fields: Tensor) -> Tensor:
    rows = m.table(fields)
    return sigmoid(m.out(cat([rows.flatten(1), (rows @ rows.transpose(1, 2)).flatten(1)], 1)))


def entire_space(m: Layers, user: Tensor, item: Tensor) -> Tensor:
    both = cat([user, item], 1)
    return sigmoid(m.click(both)) * sigmoid(m.buy(both))


def low_rank_cross(m: Layers, first: Tensor) -> Tensor:
    crossed = first
    for layer in m.crosses:
        crossed = first * layer(crossed) + crossed
    return m.out(crossed)


def sasrec(m: Layers, history: Tensor, item: Tensor) -> Tensor:
    return (m.encoder(m.table(history))[:, -1] * m.table(item)).sum(1)


def poly_encoder(_: Layers, codes: Tensor, document: Tensor) -> Tensor:
    weights = (codes @ document.unsqueeze(2)).softmax(1)
    return ((weights * codes).sum(1) * document).sum(1)


def highway(m: Layers, features: Tensor) -> Tensor:
    for gate, change in zip(m.gates, m.changes, strict=True):
        share = sigmoid(gate(features))
        features = share * change(features).relu() + (1 - share) * features
    return m.out(features)


def export_neural_rankers(root: Path) -> None:
    export(
        root / "neumf",
        neumf,
        {"query_user": ids(1), "item": ids(1)},
        users=nn.Embedding(6000, 32),
        items_deep=nn.Embedding(3700, 32),
        users_flat=nn.Embedding(6000, 16),
        items_flat=nn.Embedding(3700, 16),
        deep=mlp(64, 64, 32, 16),
        out=nn.Linear(32, 1),
    )
    export(
        root / "fibinet",
        fibinet,
        {"fields": ids(1, 6)},
        table=nn.Embedding(4000, 12),
        excite=mlp(6, 3, 6),
        bilinear=nn.Linear(12, 12, bias=False),
        out=mlp(180, 64, 1),
    )
    fields = {"fields": ids(1, 9)}
    export(
        root / "product_network",
        product_network,
        fields,
        table=nn.Embedding(7000, 10),
        out=mlp(171, 96, 48, 1),
    )
    export(
        root / "dssm",
        lambda m, query, document: functional.cosine_similarity(m.query(query), m.document(document)),
        {"query": randn(1, 300), "document": randn(1, 300)},
        query=mlp(300, 300, 128, activation=nn.Tanh),
        document=mlp(300, 300, 128, activation=nn.Tanh),
    )
    pair = {"query_user": randn(1, 72), "item": randn(1, 40)}
    export(root / "entire_space", entire_space, pair, click=mlp(112, 96, 40, 1), buy=mlp(112, 96, 40, 1))
    deep = mlp(136, 128, 64, 32, 1, activation=nn.LeakyReLU, normalized=True)
    export(root / "listnet", lambda m, features: m.deep(features), {"features": randn(1, 136)}, deep=deep)
    crosses = nn.ModuleList(mlp(80, 20, 80, activation=nn.Tanh) for _ in range(3))
    export(
        root / "low_rank_cross",
        low_rank_cross,
        {"features": randn(1, 80)},
        crosses=crosses,
        out=mlp(80, 32, 1),
    )
    export(
        root / "sasrec",
        sasrec,
        {"query_history": ids(1, 25), "item": ids(1)},
        table=nn.Embedding(3000, 40),
        encoder=nn.TransformerEncoderLayer(40, 2, 80, batch_first=True),
    )
    export(root / "poly_encoder", poly_encoder, {"query_codes": randn(1, 16, 128), "document": randn(1, 128)})
    gates, changes = (nn.ModuleList(nn.Linear(56, 56) for _ in range(3)) for _ in range(2))
    export(
        root / "highway",
        highway,
        {"features": randn(1, 56)},
        gates=gates,
        changes=changes,
        out=nn.Linear(56, 1),
    )


def export_tabular_rankers(root: Path) -> None:
    random = np.random.default_rng(0)
    rows = random.normal(size=(4000, 28)).astype(np.float32)
    targets = (
        np.sin(rows @ random.normal(size=28) / 3) + rows[:, 0] * rows[:, 1] + random.normal(size=4000) / 4
    )
    boosted = lightgbm.LGBMRegressor(n_estimators=400, num_leaves=24, verbose=-1).fit(rows, targets)
    stumps = GradientBoostingRegressor(n_estimators=150, max_depth=4, max_features=6, random_state=0)
    models = {
        "lightgbm_400": onnxmltools.convert_lightgbm(
            boosted, initial_types=[("X", FloatTensorType([1, 28]))]
        ),
        "boosting_150": skl2onnx.to_onnx(stumps.fit(rows, targets), rows[:1]),
        "ridge": skl2onnx.to_onnx(make_pipeline(MinMaxScaler(), Ridge()).fit(rows, targets), rows[:1]),
    }
    for name, model in models.items():
        (root / name).mkdir(parents=True, exist_ok=True)
        (root / name / "model.onnx").write_bytes(model.SerializeToString())
        describe(root / name, {"X": [1, 28]}, model.graph.output[0].name)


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
    export_neural_rankers(directory / "rankers")
    export_tabular_rankers(directory / "rankers")
    export_hard_cases(directory / "hard")
    export_movement(directory / "movement")
