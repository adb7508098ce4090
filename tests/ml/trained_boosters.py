"""Trains LightGBM and XGBoost in many ways, and compares each saved file with the trainer's own prediction.

Usage: python tests/ml/trained_boosters.py PATH/TO/onnx2expr [--keep DIR] [PART OF A NAME...]
Needs the packages in requirements.txt beside this file. With --keep, DIR gets a folder for each file, with
its rows.csv and options.txt, for tests/vespa_java/trainers_test.cpp.
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost

ROWS = 1_000
ROUNDS = 6
BRANDS = ["acme", "bolt", "core", "dyne", 'say "hi"', "a, b", "12", "zest"]
SHOPS = [3, 7, 10, 40, 41, 500, 16_777_216, 16_777_217, 5_000_000_000]
SIZES = ["small", "medium", "large", "huge"]
NUMBERS = ["price", "delta", "count", "created"]
# Of the usual size of a prediction. A wrong branch is off by far more.
TOLERANCE = 1e-5


def make_rows(random: np.random.Generator) -> pd.DataFrame:
    rows = pd.DataFrame(
        {
            "price": np.where(random.random(ROWS) < 0.15, np.nan, random.lognormal(size=ROWS)),
            "delta": random.normal(size=ROWS).round(1),
            "count": random.integers(0, 4, ROWS).astype(float),
            "created": 1_700_000_000.0 + random.integers(0, 5_000, ROWS),
            "brand": pd.Categorical(random.choice([*BRANDS, None], ROWS), BRANDS),
            "shop": pd.Categorical(random.choice(SHOPS, ROWS), SHOPS),
            "code": random.integers(0, 40, ROWS).astype(float),
        }
    )
    rows.loc[random.random(ROWS) < 0.1, "code"] = np.nan
    return rows


def labels_for(rows: pd.DataFrame, kind: str) -> np.ndarray:
    score = (
        np.log(rows["price"]).fillna(2)
        + np.sign(rows["delta"]) * (rows["count"] - 1)
        + 2 * (rows["delta"] == 0)
        + np.sin((rows["created"] - 1_700_000_000) / 300)
        + 2 * np.sin(3 * rows["brand"].cat.codes)
        + 2 * np.cos(2 * rows["shop"].cat.codes)
        + 2 * np.sin(rows["code"].fillna(5))
    )
    share = score.rank(pct=True).to_numpy()
    return {
        "real": score.to_numpy(),
        "positive": 0.1 + 5 * share,
        "share": share,
        "binary": (share > 0.7).astype(int),
        "grade": np.minimum(3 * share, 2).astype(int),
        "pair": np.column_stack([score, share]),
    }[kind]


def numbers_only(rows: pd.DataFrame) -> Any:
    return rows[NUMBERS]


def as_array(rows: pd.DataFrame) -> Any:
    return rows[[*NUMBERS, "code"]].to_numpy()


def with_ordered_and_constant(rows: pd.DataFrame) -> Any:
    """LightGBM takes an ordered category for a number, and a constant one for nothing."""
    sizes = pd.Categorical.from_codes(rows["shop"].cat.codes % len(SIZES), SIZES, ordered=True)
    return rows[["delta", "brand"]].assign(
        size=sizes, same=pd.Categorical(["x"] * len(rows)), price=rows["price"]
    )


@dataclass
class Case:
    labels: str
    parameters: dict[str, Any]
    """The trainer's."""
    view: Callable[[pd.DataFrame], Any] = lambda rows: rows
    data_options: dict[str, Any] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)
    """Ours."""
    formats: list[str] = field(default_factory=list)
    """Beside the trainer's usual one."""


def objectives(labels: str, names: str, **parameters: Any) -> dict[str, Case]:
    return {name: Case(labels, {"objective": name, **parameters}) for name in names.split()}


FOREST = {"boosting": "rf", "bagging_fraction": 0.7, "bagging_freq": 1}
ALL_CATEGORIES = {"categorical_feature": ["brand", "shop", "code"]}
LIGHTGBM = {
    **objectives("real", "regression_l1 huber fair quantile mape"),
    **objectives("positive", "poisson gamma tweedie"),
    **objectives("share", "cross_entropy cross_entropy_lambda"),
    **objectives("grade", "lambdarank rank_xendcg"),
    **objectives("grade", "multiclass multiclassova", num_class=3, sigmoid=0.6),
    "regression": Case("real", {}, formats=["json"]),
    "sqrt": Case("real", {"reg_sqrt": True}),
    "binary": Case("binary", {"objective": "binary", "sigmoid": 1.7}, formats=["json"]),
    "raw": Case("binary", {"objective": "binary", **FOREST}, options=["--raw"]),
    "custom": Case("real", {"objective": lambda now, data: (now - data.get_label(), np.ones(len(now)))}),
    "dart": Case("real", {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}),
    "goss": Case("real", {"data_sample_strategy": "goss"}),
    "rf": Case("grade", {"objective": "multiclass", "num_class": 3, **FOREST}, formats=["json"]),
    "zero_as_missing": Case("real", {"zero_as_missing": True}, numbers_only, formats=["json"]),
    "no_missing": Case("real", {"use_missing": False}, formats=["json"]),
    "array": Case("real", {}, as_array, {"categorical_feature": [4]}, formats=["json"]),
    "mixed_categories": Case("real", {}, data_options=ALL_CATEGORIES, formats=["json"]),
    "ordered": Case("real", {}, with_ordered_and_constant, formats=["json"]),
}
CODES = {"feature_types": ["q"] * len(NUMBERS) + ["c"]}
DUMP = ["--objective", "binary:logistic", "--base-score", "0.3"]
VECTORS = {"multi_strategy": "multi_output_tree"}
XGBOOST = {
    **objectives("real", "reg:pseudohubererror reg:absoluteerror"),
    **objectives("real", "reg:quantileerror", quantile_alpha=[0.2, 0.8]),
    **objectives(
        "positive", "reg:squaredlogerror count:poisson reg:gamma reg:tweedie survival:cox survival:aft"
    ),
    **objectives("share", "reg:logistic"),
    **objectives("binary", "binary:logistic binary:logitraw binary:hinge rank:map"),
    **objectives("grade", "rank:ndcg rank:pairwise"),
    **objectives("grade", "multi:softprob multi:softmax", num_class=3),
    "reg:squarederror": Case("real", {}, formats=["json"]),
    "raw": Case("positive", {"objective": "count:poisson"}, options=["--raw"]),
    "dart": Case("real", {"booster": "dart", "rate_drop": 0.5, "one_drop": 1}, formats=["json"]),
    "gblinear": Case(
        "grade",
        {"booster": "gblinear", "objective": "multi:softprob", "num_class": 3},
        lambda rows: rows[NUMBERS[:3]],
    ),
    "forest": Case("real", {"num_parallel_tree": 3, "subsample": 0.7}),
    "pruned": Case("real", {"tree_method": "exact", "gamma": 60}, numbers_only, formats=["json"]),
    "one_hot": Case("real", {"max_cat_to_onehot": 100}),
    "two_targets": Case("pair", {}),
    "vector_leaves": Case("pair", VECTORS, numbers_only, formats=["json"]),
    "zero_as_missing": Case("real", {}, data_options={"missing": 0}, options=["--missing", "0"]),
    "array": Case("real", {}, as_array, CODES, formats=["json"]),
    "dump": Case(
        "binary", {"objective": "binary:logistic", "base_score": 0.3}, numbers_only, formats=["dump"]
    ),
}


def aim_at(thresholds: pd.DataFrame, rows: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Puts half of the numbers on a threshold, beside one as a double or as a float, at zero, or missing."""
    for position, name in enumerate(NUMBERS):
        is_own = thresholds["feature"].isin([name, f"Column_{position}", f"f{position}"])
        own = thresholds["value"][is_own].to_numpy(dtype=np.float64)
        own = own[np.abs(own) < 1e30]
        floats = own.astype(np.float32)
        beside = [np.nextafter(values, side) for values in (own, floats) for side in (-np.inf, np.inf)]
        barely_rounding = [(floats.astype(np.float64) + beside[2]) / 2]
        special = [0, 1e-36, -1e-36, np.nan] * (1 + len(own) // 4)
        choices = np.concatenate([own, floats, *beside, *barely_rounding, special])
        rows[name] = np.where(random.random(ROWS) < 0.5, random.choice(choices, ROWS), rows[name])
    rows["code"] += random.choice([0, 0, 0, 0.5, -0.5, -20, 100], ROWS)
    return rows


def with_unknown_categories(data: Any, random: np.random.Generator) -> pd.DataFrame:
    """The rows as Vespa has them, where a category that training did not see stands for some missing ones."""
    table = pd.DataFrame(data).copy()
    if "brand" in table:
        table["brand"] = (
            table["brand"].astype(object).mask(table["brand"].isna() & (random.random(ROWS) < 0.5), "new")
        )
    return table


@dataclass
class Trained:
    thresholds: pd.DataFrame
    predict: Callable[[Any], np.ndarray]
    files: dict[str, bytes]


def train_lightgbm(case: Case, data: Any, labels: np.ndarray) -> Trained:
    parameters = {
        "verbose": -1,
        "num_threads": 1,
        "min_data_per_group": 5,
        "min_data_in_leaf": 5,
        "learning_rate": 0.3,
    }
    dataset = lightgbm.Dataset(data, labels, group=[20] * (ROWS // 20), **case.data_options)
    booster = lightgbm.train(parameters | case.parameters, dataset, ROUNDS)
    nodes = booster.trees_to_dataframe().query("decision_type == '<='")
    files = {"txt": booster.model_to_string().encode()}
    if case.formats:
        files["json"] = json.dumps(booster.dump_model(), default=int).encode()
    return Trained(
        pd.DataFrame({"feature": nodes["split_feature"], "value": nodes["threshold"]}),
        lambda rows: np.asarray(booster.predict(rows, raw_score="--raw" in case.options)),
        files,
    )


def train_xgboost(case: Case, data: Any, labels: np.ndarray) -> Trained:
    def matrix(rows: Any, **more: Any) -> Any:
        return xgboost.DMatrix(rows, enable_categorical=True, **case.data_options, **more)

    objective = case.parameters.get("objective", "")
    more: dict[str, Any] = {"qid": np.arange(ROWS) // 20} if objective.startswith("rank") else {}
    if objective == "survival:aft":
        more = {"label_lower_bound": labels, "label_upper_bound": labels}
    booster = xgboost.train(
        {"nthread": 1, "verbosity": 0} | case.parameters, matrix(data, label=labels, **more), ROUNDS
    )
    saved = json.loads(booster.save_raw("json"))["learner"]
    names = saved["feature_names"] or [f"f{column}" for column in range(data.shape[1])]
    outer = saved["gradient_booster"]
    nodes = [
        (names[feature], value)
        for tree in outer.get("gbtree", outer)["model"].get("trees", [])
        for feature, value, left in zip(
            tree["split_indices"], tree["split_conditions"], tree["left_children"], strict=True
        )
        if left >= 0
    ]
    files = {kind: bytes(booster.save_raw(kind)) for kind in ["ubj", *case.formats] if kind != "dump"}
    if "dump" in case.formats:
        files["dump"] = f"[{','.join(booster.get_dump(dump_format='json'))}]".encode()
    return Trained(
        pd.DataFrame(nodes, columns=["feature", "value"]),
        lambda rows: booster.predict(matrix(rows), output_margin="--raw" in case.options),
        files,
    )


def run(program: str, folder: Path, *arguments: str) -> str:
    result = subprocess.run([program, *arguments], cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise AssertionError(result.stderr)
    return result.stdout


def check_file(
    program: str, folder: Path, options: list[str], table: pd.DataFrame, expected: np.ndarray
) -> float:
    """Returns the largest error. `expected` has a column for each class or target."""
    table.assign(expected=expected[:, -1]).to_csv(folder / "rows.csv", index=False)
    (model,) = folder.glob("model.*")
    score = ["--score", f"prediction:{expected.shape[1] - 1}"]
    (folder / "options.txt").write_text(" ".join(score + options))
    run(program, folder, "compile", model.name, "-o", "app", *score, *options)
    columns = ["--columns", f"input=0..{table.shape[1] - 1}"] if 0 in table else []
    written = run(program, folder, "eval", "app", "--data", "rows.csv", "--outputs", *columns)
    actual = pd.read_csv(io.StringIO(written)).to_numpy()[:, -expected.shape[1] :]
    usual = np.abs(expected).mean()
    assert expected.std() > 100 * TOLERANCE * usual, "the model hardly varies"
    np.testing.assert_allclose(actual, expected, rtol=TOLERANCE, atol=TOLERANCE * usual, equal_nan=False)
    return float(np.abs(actual - expected).max())


def check(program: str, root: Path, name: str, case: Case) -> Iterator[str]:
    random = np.random.default_rng(1)
    rows = make_rows(random)
    train = train_lightgbm if name.startswith("lightgbm") else train_xgboost
    trained = train(case, case.view(rows), labels_for(rows, case.labels))
    data = case.view(aim_at(trained.thresholds, make_rows(random), random))
    expected = trained.predict(data).reshape(ROWS, -1).astype(np.float64)
    for kind, content in trained.files.items():
        folder = root / f"{name.replace(':', '_')}_{kind}"
        folder.mkdir(parents=True)
        (folder / f"model.{kind}").write_bytes(content)
        options = case.options + (DUMP if kind == "dump" else [])
        error = check_file(program, folder, options, with_unknown_categories(data, random), expected)
        yield f"{name} as {kind}: {ROWS} rows agree within {error:.1e}"


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("program", type=Path)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("parts", nargs="*")
    arguments = parser.parse_intermixed_args()
    cases = {f"lightgbm_{name}": case for name, case in LIGHTGBM.items()}
    cases |= {f"xgboost_{name}": case for name, case in XGBOOST.items()}
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, case in cases.items():
            if arguments.parts and not any(part in name for part in arguments.parts):
                continue
            try:
                print(
                    *check(str(arguments.program.resolve()), arguments.keep or Path(scratch), name, case),
                    sep="\n",
                )
            except AssertionError as error:
                failures += 1
                print(f"{name}: FAILED\n{error}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
