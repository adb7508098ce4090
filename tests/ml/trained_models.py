"""Trains models with scikit-learn, XGBoost, LightGBM and CatBoost, and compares them with ONNX Runtime.

Usage: python tests/ml/trained_models.py PATH/TO/onnx2expr [MODEL NAME...]
Needs the packages in requirements.txt beside this file, and those of `tools/dev wheels`.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import catboost
import catboost.utils
import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pandas as pd
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType as BoosterInput
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, svm
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

TRAINING_ROWS = 2_000
ROWS = 10_000
NUMBERS = [f"x{i}" for i in range(6)]
COLOURS = ["red", "green", "blue", "grey", "teal", "pink", "gold", "lime", "navy", "blå", 'say "hi"', "12"]
SHOPS = [3, 7, 10, 11, 40, 41, 500, 16_777_216, 16_777_217]
OPSETS = {"": 17, "ai.onnx.ml": 3}
# Float sums in another order differ by less, and leaves by more, so that a wrong branch shows.
TOLERANCE = 3e-5


def make_rows(count: int, random: np.random.Generator, *, unseen: bool) -> pd.DataFrame:
    numbers = random.normal(size=(count, len(NUMBERS))).astype(np.float32)
    numbers[:, 1] = np.round(numbers[:, 1], 1)
    numbers[:, 2] = np.maximum(numbers[:, 2], 0)
    numbers[:, :4][random.random((count, 4)) < 0.15] = np.nan
    rows = pd.DataFrame(numbers, columns=NUMBERS)
    rows["colour"] = pd.Series(random.choice(COLOURS + ["mauve", ""] * unseen, count), dtype=object)
    rows["shop"] = random.choice(SHOPS + [0, -5] * unseen, count).astype(np.int64)
    return rows


@dataclass
class Training:
    rows: pd.DataFrame
    score: np.ndarray

    @staticmethod
    def make(random: np.random.Generator) -> "Training":
        rows = make_rows(TRAINING_ROWS, random, unseen=False)
        x = rows[NUMBERS].fillna(1.5).to_numpy()
        colour = rows["colour"].map(dict(zip(COLOURS, random.normal(size=len(COLOURS)), strict=True)))
        shop = rows["shop"].map(dict(zip(SHOPS, random.normal(size=len(SHOPS)), strict=True)))
        noise = random.normal(size=len(rows)) / 3
        score = (
            x[:, 0] * x[:, 1] + np.sin(x[:, 2]) + x[:, 3] * colour + shop * x[:, 4] + colour + shop + noise
        )
        return Training(rows, score.to_numpy())

    def classes(self, names: list[Any]) -> np.ndarray:
        bounds = np.quantile(self.score, np.arange(1, len(names)) / len(names))
        return np.array(names)[np.digitize(self.score, bounds)]


def one_hot(numbers: Any) -> ColumnTransformer:
    encoders = [(name, OneHotEncoder(handle_unknown="ignore"), [name]) for name in ("colour", "shop")]
    return ColumnTransformer([("numbers", numbers, NUMBERS), *encoders], sparse_threshold=0)


def scaled_one_hot() -> ColumnTransformer:
    return one_hot(make_pipeline(SimpleImputer(), StandardScaler()))


def ordinal() -> ColumnTransformer:
    options = {"handle_unknown": "use_encoded_value", "unknown_value": -1}
    encoders = [(name, OrdinalEncoder(**options), [name]) for name in ("colour", "shop")]
    return ColumnTransformer([("numbers", "passthrough", NUMBERS), *encoders])


def pipeline(data: Training, encoder: ColumnTransformer, model: Any, target: np.ndarray) -> onnx.ModelProto:
    return to_onnx(make_pipeline(encoder, model).fit(data.rows, target), data.rows[:1], target_opset=OPSETS)


def behind(
    data: Training, encoder: ColumnTransformer, train: Callable[[np.ndarray], onnx.ModelProto]
) -> onnx.ModelProto:
    """The trainer's own export, fed by scikit-learn's encoder."""
    booster = train(encoder.fit_transform(data.rows).astype(np.float32))
    front = to_onnx(encoder, data.rows[:1], target_opset=OPSETS)
    back = onnx.compose.add_prefix_graph(booster.graph, "booster_")
    graph = onnx.compose.merge_graphs(front.graph, back, [(front.graph.output[0].name, back.input[0].name)])
    opsets = [onnx.helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=front.ir_version)


def with_lightgbm(data: Training, model: Any, target: np.ndarray) -> onnx.ModelProto:
    def train(x: np.ndarray) -> onnx.ModelProto:
        model.set_params(verbose=-1, n_jobs=1, min_data_per_group=10, cat_smooth=1)
        model.fit(x, target, categorical_feature=[len(NUMBERS), len(NUMBERS) + 1])
        return onnxmltools.convert_lightgbm(model, initial_types=[("x", BoosterInput([None, x.shape[1]]))])

    return behind(data, ordinal(), train)


def with_xgboost(data: Training, model: Any, target: np.ndarray, *, categorical: bool) -> onnx.ModelProto:
    def train(x: np.ndarray) -> onnx.ModelProto:
        if categorical:
            model.set_params(enable_categorical=True, feature_types=["q"] * len(NUMBERS) + ["c", "c"])
        model.set_params(n_jobs=1).fit(x, target)
        return onnxmltools.convert_xgboost(model, initial_types=[("x", BoosterInput([None, x.shape[1]]))])

    return behind(data, ordinal() if categorical else one_hot("passthrough"), train)


def with_catboost(
    data: Training, encoder: ColumnTransformer, model: Any, target: np.ndarray
) -> onnx.ModelProto:
    """CatBoost cannot export its own handling of categories, so they are encoded in front of it."""

    def train(x: np.ndarray) -> onnx.ModelProto:
        model.set_params(iterations=40, verbose=False, thread_count=1, allow_writing_files=False)
        return catboost.utils.convert_to_onnx_object(model.fit(x, target))

    return behind(data, encoder, train)


def random_forest(trees: int, **options: Any) -> Any:
    return ensemble.RandomForestClassifier(trees, random_state=0, **options)


GRADES = ["bad", "fair", "good"]
MODELS: dict[str, Callable[[Training], onnx.ModelProto]] = {
    "sk_random_forest": lambda d: pipeline(
        d, scaled_one_hot(), random_forest(20, max_depth=9), d.classes(GRADES)
    ),
    "sk_full_forest": lambda d: pipeline(d, ordinal(), random_forest(30), d.classes([0, 1])),
    "sk_extra_trees": lambda d: pipeline(
        d, scaled_one_hot(), ensemble.ExtraTreesRegressor(3, random_state=0), d.score
    ),
    "sk_gradient_boosting": lambda d: pipeline(
        d, scaled_one_hot(), ensemble.GradientBoostingClassifier(n_estimators=30), d.classes(["no", "yes"])
    ),
    "sk_hist_gradient_boosting": lambda d: pipeline(
        d, ordinal(), ensemble.HistGradientBoostingRegressor(max_iter=30), d.score
    ),
    "sk_logistic_regression": lambda d: pipeline(
        d, scaled_one_hot(), linear_model.LogisticRegression(), d.classes(GRADES)
    ),
    "sk_svm": lambda d: pipeline(d, scaled_one_hot(), svm.SVR(epsilon=1.5), d.score),
    "lightgbm_regressor": lambda d: with_lightgbm(d, lightgbm.LGBMRegressor(n_estimators=50), d.score),
    "lightgbm_classifier": lambda d: with_lightgbm(
        d, lightgbm.LGBMClassifier(n_estimators=10, num_leaves=100, min_child_samples=5), d.classes(GRADES)
    ),
    "xgboost_regressor": lambda d: with_xgboost(
        d, xgboost.XGBRegressor(n_estimators=40), d.score, categorical=True
    ),
    "xgboost_classifier": lambda d: with_xgboost(
        d, xgboost.XGBClassifier(n_estimators=40), d.classes([0, 1]), categorical=False
    ),
    "catboost_regressor": lambda d: with_catboost(
        d, ordinal(), catboost.CatBoostRegressor(nan_mode="Max"), d.score
    ),
    "catboost_classifier": lambda d: with_catboost(
        d, one_hot("passthrough"), catboost.CatBoostClassifier(), d.classes(GRADES)
    ),
}


def aim_at_thresholds(model: onnx.ModelProto, rows: pd.DataFrame, random: np.random.Generator) -> None:
    """Puts a third of the numbers on a threshold of their column, or on a float beside one."""
    for node in model.graph.node:
        attributes = {
            attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute
        }
        if "nodes_values" not in attributes:
            continue
        values = np.array(attributes["nodes_values"], np.float32)
        is_branch = (np.array(attributes["nodes_modes"]) != b"LEAF") & (np.abs(values) < 1e30)
        for feature, name in enumerate(NUMBERS):
            own = values[is_branch & (np.array(attributes["nodes_featureids"]) == feature)]
            choices = np.concatenate([own, np.nextafter(own, -np.inf), np.nextafter(own, np.inf), [np.nan]])
            chosen = random.choice(choices, len(rows)).astype(np.float32)
            rows[name] = np.where(random.random(len(rows)) < 1 / 3, chosen, rows[name])


def reference(model: onnx.ModelProto, feed: dict[str, np.ndarray]) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    outputs = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    return [pd.DataFrame(output).to_numpy() if isinstance(output, list) else output for output in outputs]


def compiled(
    program: str, model: onnx.ModelProto, feed: dict[str, np.ndarray], options: list[str]
) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "model.onnx")
        (folder / "data").mkdir()
        for position, value in enumerate(feed.values()):
            onnx.save_tensor(onnx.numpy_helper.from_array(value), folder / "data" / f"input_{position}.pb")
        for arguments in (
            ["compile", "model.onnx", "-o", "package", *options],
            ["eval", "package", "--data", "data", "--save", "results"],
        ):
            result = subprocess.run(
                [program, *arguments], cwd=folder, capture_output=True, text=True, check=False
            )
            if result.returncode != 0:
                raise AssertionError(result.stderr)
        files = sorted((folder / "results").glob("output_*.pb"))
        return [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def compare(actual: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """Returns the largest difference in a score."""
    scores, expected_scores = actual[-1].reshape(ROWS, -1), expected[-1].reshape(ROWS, -1)
    np.testing.assert_allclose(scores, expected_scores, rtol=0, atol=TOLERANCE, equal_nan=False)
    if len(expected) == 2:
        # Between tied classes, the order of a float sum decides.
        best = np.sort(expected_scores, axis=1)
        is_clear = best[:, -1] - best[:, -2] > TOLERANCE
        np.testing.assert_array_equal(actual[0].ravel()[is_clear], expected[0].ravel()[is_clear])
    return float(np.abs(scores - expected_scores).max())


def check(program: str, name: str) -> float:
    random = np.random.default_rng(1)
    model = MODELS[name](Training.make(random))
    rows = make_rows(ROWS, random, unseen=True)
    aim_at_thresholds(model, rows, random)
    feed = {column.name: rows[[column.name]].to_numpy() for column in model.graph.input}
    expected = reference(model, feed)
    return max(compare(compiled(program, model, feed, options), expected) for options in ([], ["-O0"]))


def main() -> int:
    program = str(Path(sys.argv[1]).resolve())
    failures = 0
    for name in sys.argv[2:] or MODELS:
        try:
            print(f"{name}: {ROWS} rows agree within {check(program, name):.1e}")
        except AssertionError as error:
            failures += 1
            print(f"{name}: FAILED\n{error}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
