"""Common rankers, none of which the optimizer was tuned on."""

from pathlib import Path

import lightgbm
import onnxmltools
import skl2onnx
import torch
from exporting import COLUMNS, Layers, export, ids, mlp, save_tabular, training_rows
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingClassifier
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler
from torch import Tensor, cat, nn, randn, sigmoid
from torch.nn import functional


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


def export_interaction_rankers(root: Path) -> None:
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


def attentional_fm(m: Layers, fields: Tensor) -> Tensor:
    rows = m.table(fields)
    first, second = torch.triu_indices(7, 7, 1).tolist()
    pairs = rows[:, first] * rows[:, second]
    return sigmoid(m.out((m.attention(pairs).softmax(1) * pairs).sum(1)))


def masknet(m: Layers, features: Tensor) -> Tensor:
    hidden = m.norm(features)
    for mask, block in zip(m.masks, m.blocks, strict=True):
        hidden = block(hidden * mask(features)).relu()
    return sigmoid(m.out(hidden))


def behaviour_transformer(m: Layers, history: Tensor, item: Tensor) -> Tensor:
    return sigmoid(m.out(m.encoder(m.table(cat([history, item], 1)))[:, -1]))


def multi_interest(m: Layers, history: Tensor, item: Tensor) -> Tensor:
    rows = m.table(history)
    interests = m.heads(rows).softmax(1).transpose(1, 2) @ rows
    return (interests * m.table(item)).sum(2).amax(1)


def watch_history(m: Layers, history: Tensor, video: Tensor, signals: Tensor) -> Tensor:
    return m.out(cat([m.table(history).mean(1), m.table(video).flatten(1), signals, signals**2], 1))


def additive_model(m: Layers, features: Tensor) -> Tensor:
    hidden = (features.unsqueeze(2) * m.slopes.weight + m.offsets.weight).relu()
    return (hidden * m.shapes.weight).sum((1, 2))


def compare_aggregate(m: Layers, query: Tensor, title: Tensor) -> Tensor:
    aligned = (m.project(title) @ query.transpose(1, 2)).softmax(2) @ query
    return m.out(m.compare(aligned * title).relu().amax(1))


def tabular_resnet(m: Layers, features: Tensor) -> Tensor:
    hidden = m.first(features)
    for block in m.blocks:
        hidden = hidden + block(hidden)
    return m.out(hidden.relu())


def sentence_pair(m: Layers, query: Tensor, document: Tensor) -> Tensor:
    return m.out(cat([query, document, (query - document).abs()], 1)).softmax(1)[:, 1]


def export_attention_rankers(root: Path) -> None:
    export(
        root / "attentional_fm",
        attentional_fm,
        {"fields": ids(1, 7)},
        table=nn.Embedding(5000, 16),
        attention=mlp(16, 24, 1),
        out=nn.Linear(16, 1),
    )
    export(
        root / "behaviour_transformer",
        behaviour_transformer,
        {"query_history": ids(1, 15), "item": ids(1, 1)},
        table=nn.Embedding(4500, 36),
        encoder=nn.TransformerEncoderLayer(36, 3, 72, activation="gelu", batch_first=True),
        out=mlp(36, 48, 1, activation=nn.LeakyReLU),
    )
    export(
        root / "multi_interest",
        multi_interest,
        {"query_history": ids(1, 30), "item": ids(1, 1)},
        table=nn.Embedding(8000, 56),
        heads=mlp(56, 96, 4, activation=nn.Tanh),
    )
    export(
        root / "compare_aggregate",
        compare_aggregate,
        {"query": randn(1, 7, 40), "title": randn(1, 18, 40)},
        project=nn.Linear(40, 40),
        compare=nn.Linear(40, 56),
        out=mlp(56, 24, 1, activation=nn.Tanh),
    )


def export_feed_forward_rankers(root: Path) -> None:
    export(
        root / "masknet",
        masknet,
        {"features": randn(1, 44)},
        norm=nn.LayerNorm(44),
        masks=nn.ModuleList(mlp(44, 88, 44) for _ in range(2)),
        blocks=nn.ModuleList(nn.Sequential(nn.Linear(44, 44), nn.LayerNorm(44)) for _ in range(2)),
        out=nn.Linear(44, 1),
    )
    export(
        root / "watch_history",
        watch_history,
        {"query_history": ids(1, 40), "video": ids(1, 2), "signals": randn(1, 9)},
        table=nn.Embedding(20000, 28),
        out=mlp(102, 200, 100, 1),
    )
    slopes, offsets, shapes = (nn.Embedding(22, 30) for _ in range(3))
    features = {"features": randn(1, 22)}
    export(root / "additive_model", additive_model, features, slopes=slopes, offsets=offsets, shapes=shapes)
    export(
        root / "tabular_resnet",
        tabular_resnet,
        {"features": randn(1, 70)},
        first=nn.Linear(70, 72),
        blocks=nn.ModuleList(nn.Sequential(nn.BatchNorm1d(72), mlp(72, 144, 72)) for _ in range(2)),
        out=nn.Linear(72, 1),
    )
    pair = {"query": randn(1, 160), "document": randn(1, 160)}
    export(root / "sentence_pair", sentence_pair, pair, out=mlp(480, 100, 2, activation=nn.GELU))


def export_tabular_rankers(root: Path) -> None:
    rows, targets = training_rows()
    for trees, leaves in (400, 24), (120, 70):
        boosted = lightgbm.LGBMRegressor(n_estimators=trees, num_leaves=leaves, verbose=-1).fit(rows, targets)
        model = onnxmltools.convert_lightgbm(boosted, initial_types=[("X", FloatTensorType([1, COLUMNS]))])
        save_tabular(root / f"lightgbm_{trees}", model)
    regressors = {
        "boosting_150": GradientBoostingRegressor(
            n_estimators=150, max_depth=4, max_features=6, random_state=0
        ),
        "ridge": make_pipeline(MinMaxScaler(), Ridge()),
    }
    for name, regressor in regressors.items():
        save_tabular(root / name, skl2onnx.to_onnx(regressor.fit(rows, targets), rows[:1]))
    classifiers = {
        "click_boosting": HistGradientBoostingClassifier(max_iter=180, max_leaf_nodes=15, random_state=0),
        "click_perceptron": make_pipeline(
            RobustScaler(), MLPClassifier((90, 30), "logistic", random_state=0)
        ),
    }
    for name, classifier in classifiers.items():
        classifier.fit(rows, (targets > 0).astype(int))
        save_tabular(root / name, skl2onnx.to_onnx(classifier, rows[:1], options={"zipmap": False}))


def export_rankers(root: Path) -> None:
    export_interaction_rankers(root)
    export_attention_rankers(root)
    export_feed_forward_rankers(root)
    export_tabular_rankers(root)
