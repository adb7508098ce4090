"""Rankers that judge `explain`. No cost may be fitted to them."""

from pathlib import Path

import lightgbm
import onnxmltools
import skl2onnx
from exporting import COLUMNS, Layers, export, ids, mlp, save_tabular, training_rows
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import ExtraTreesRegressor
from torch import Tensor, cat, nn, randn, sigmoid
from torch.nn import functional


def autoint(m: Layers, fields: Tensor) -> Tensor:
    rows = m.table(fields)
    attended = (m.to_query(rows) @ m.to_key(rows).transpose(1, 2)).softmax(2) @ m.to_value(rows)
    return sigmoid(m.out((attended + rows).relu().flatten(1)))


def neural_fm(m: Layers, fields: Tensor) -> Tensor:
    rows = m.table(fields)
    return m.out(rows.sum(1) ** 2 - (rows**2).sum(1))


def gated_units(m: Layers, features: Tensor) -> Tensor:
    hidden = m.first(features)
    for norm, up, down in zip(m.norms, m.ups, m.downs, strict=True):
        gate, value = up(norm(hidden)).chunk(2, 1)
        hidden = hidden + down(functional.silu(gate) * value)
    return m.out(hidden)


def token_mixer(m: Layers, query: Tensor, tokens: Tensor) -> Tensor:
    mixed = tokens + m.across(tokens.transpose(1, 2)).transpose(1, 2)
    return ((mixed + m.within(mixed)).mean(1) * query).sum(1)


def title_convolution(m: Layers, query: Tensor, title: Tensor) -> Tensor:
    return functional.cosine_similarity(m.windows(m.table(title).transpose(1, 2)).tanh().amax(2), query)


def modulated(m: Layers, user: Tensor, item: Tensor) -> Tensor:
    return m.out((m.item(item) * m.scale(user) + m.shift(user)).relu())


def export_held_out_networks(root: Path) -> None:
    queries, keys, values = (nn.Linear(24, 24, bias=False) for _ in range(3))
    export(
        root / "autoint",
        autoint,
        {"fields": ids(1, 14)},
        table=nn.Embedding(6000, 24),
        to_query=queries,
        to_key=keys,
        to_value=values,
        out=nn.Linear(336, 1),
    )
    export(
        root / "neural_fm",
        neural_fm,
        {"fields": ids(1, 18)},
        table=nn.Embedding(9000, 20),
        out=mlp(20, 48, 1),
    )
    export(
        root / "gated_units",
        gated_units,
        {"features": randn(1, 90)},
        first=nn.Linear(90, 96),
        norms=nn.ModuleList(nn.LayerNorm(96) for _ in range(2)),
        ups=nn.ModuleList(nn.Linear(96, 320) for _ in range(2)),
        downs=nn.ModuleList(nn.Linear(160, 96) for _ in range(2)),
        out=nn.Linear(96, 1),
    )
    export(
        root / "token_mixer",
        token_mixer,
        {"query": randn(1, 48), "tokens": randn(1, 20, 48)},
        across=mlp(20, 40, 20, activation=nn.GELU),
        within=mlp(48, 96, 48, activation=nn.GELU),
    )
    export(
        root / "title_convolution",
        title_convolution,
        {"query": randn(1, 80), "title": ids(1, 14)},
        table=nn.Embedding(7000, 40),
        windows=nn.Conv1d(40, 80, 3, padding=1),
    )
    export(
        root / "modulated",
        modulated,
        {"query_user": randn(1, 200), "item": randn(1, 120)},
        item=nn.Linear(120, 144),
        scale=mlp(200, 64, 144),
        shift=mlp(200, 64, 144),
        out=mlp(144, 56, 1),
    )
    export(
        root / "document_gru",
        lambda m, query, terms: (m.gru(terms)[1][0] * query).sum(1),
        {"query": randn(1, 40), "terms": randn(1, 9, 28)},
        gru=nn.GRU(28, 40, batch_first=True),
    )
    export(
        root / "thumbnail",
        lambda m, query, image: m.out(cat([m.layers(image).mean((2, 3)), query], 1)),
        {"query": randn(1, 24), "image": randn(1, 3, 24, 24)},
        layers=nn.Sequential(nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 32, 3), nn.ReLU()),
        out=mlp(56, 32, 1),
    )
    layer = nn.TransformerEncoderLayer(128, 4, 384, activation="gelu", batch_first=True)
    export(
        root / "passage_encoder",
        lambda m, query, passage: (m.encoder(m.table(passage)).mean(1) * query).sum(1),
        {"query": randn(1, 128), "passage": ids(1, 56)},
        table=nn.Embedding(5000, 128),
        encoder=nn.TransformerEncoder(layer, 3, enable_nested_tensor=False),
    )
    wide = mlp(700, 640, 320, 1, activation=nn.ELU)
    export(root / "wide_perceptron", lambda m, x: m.out(x), {"x": randn(1, 700)}, out=wide)


def export_held_out(root: Path) -> None:
    export_held_out_networks(root)
    rows, targets = training_rows()
    extra = ExtraTreesRegressor(80, max_depth=6, random_state=0).fit(rows, targets)
    save_tabular(root / "extra_trees", skl2onnx.to_onnx(extra, rows[:1]))
    boosted = lightgbm.LGBMRegressor(n_estimators=650, num_leaves=12, verbose=-1).fit(rows, targets)
    types = [("X", FloatTensorType([1, COLUMNS]))]
    save_tabular(root / "lightgbm_650", onnxmltools.convert_lightgbm(boosted, initial_types=types))
