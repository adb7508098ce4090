"""Trains rankers for `tools/dev vespa bench-boosters`, and has Vespa's own importers write their text.

Usage: python tools/vespa/export_boosters.py DIR
Needs the packages in tests/ml/requirements.txt, and what `tools/dev java` needs.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import xgboost

TREES = [100, 300, 1000]
TRAINING_ROWS = 20_000
ROWS = 4096
GROUP = 20
COLUMNS = 40
CATEGORIES: dict[str, list[str | int]] = {
    "attribute(brand)": [f"brand {n}" for n in range(30)],
    "attribute(shop)": [7 * n + 100 for n in range(60)],
}
ATTRIBUTE = "{\n indexing: attribute\n }"
SERVICES = """<services version="1.0"><container id="default" version="1.0"/>
<content id="content" version="1.0">
<min-redundancy>1</min-redundancy><documents><document type="doc" mode="index"/></documents>
<nodes><node hostalias="node1" distribution-key="0"/></nodes></content></services>"""


def make_rows(count: int, random: np.random.Generator) -> pd.DataFrame:
    """Text scores, prices that may be unset, counts, signed values, a timestamp, and two categories."""
    kinds: list[Callable[[], np.ndarray]] = [
        lambda: random.gamma(2, 2, count),
        lambda: np.where(random.random(count) < 0.1, np.nan, random.lognormal(3, 1, count).round(2)),
        lambda: random.poisson(3, count).astype(float),
        lambda: random.normal(size=count),
    ]
    rows = pd.DataFrame({f"attribute(x{n})": kinds[n % len(kinds)]() for n in range(COLUMNS - 1)})
    rows["attribute(created)"] = 1_700_000_000.0 + random.integers(0, 30 * 86_400, count)
    for name, values in CATEGORIES.items():
        rows[name] = pd.Categorical.from_codes(random.integers(0, len(values), count), values)
    return rows


def grades_for(rows: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
    ranks = rows.iloc[:, :COLUMNS].rank(pct=True).fillna(0.2).to_numpy() - 0.5
    score = ranks @ random.normal(size=COLUMNS) + 4 * (ranks[:, :10] * ranks[:, -10:]).sum(axis=1)
    for name, values in CATEGORIES.items():
        score += 0.7 * random.normal(size=len(values))[rows[name].cat.codes]
    return np.asarray(pd.qcut(score + random.normal(size=len(rows)), 5, labels=False))


def at_thresholds(rows: pd.DataFrame, splits: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """One number in ten is on a threshold, is the double or the float below one, or is missing."""
    rows = rows.copy()
    for name, own in splits.groupby("feature")["value"]:
        exact = own.to_numpy(dtype=np.float64)
        exact = exact[np.abs(exact) < 1e30]
        if name in CATEGORIES or len(exact) == 0:
            continue
        below = [np.nextafter(values, -np.inf) for values in (exact, exact.astype(np.float32))]
        choices = np.concatenate([exact, *below, np.full(len(exact), np.nan)])
        rows[name] = np.where(random.random(ROWS) < 0.1, random.choice(choices, ROWS), rows[name])
    return rows


def write_rows(
    folder: Path, rows: pd.DataFrame, splits: pd.DataFrame, predict: Callable[[pd.DataFrame], object]
) -> None:
    for kind, table in {
        "held_out": rows,
        "at_thresholds": at_thresholds(rows, splits, np.random.default_rng(2)),
    }.items():
        (folder / kind).mkdir()
        np.save(folder / kind / "expected.npy", np.asarray(predict(table), dtype=np.float64))
        for name in table:
            np.save(
                folder / kind / f"{name}.npy",
                np.array(table[name].tolist(), dtype=str if "brand" in name else float),
            )


def write_lightgbm(folder: Path, booster: lightgbm.Booster, rows: pd.DataFrame) -> None:
    folder.mkdir(parents=True)
    (folder / "model.json").write_text(json.dumps(booster.dump_model(), default=int))
    nodes = booster.trees_to_dataframe().query("decision_type == '<='")
    write_rows(
        folder,
        rows,
        pd.DataFrame({"feature": nodes["split_feature"], "value": nodes["threshold"]}),
        booster.predict,
    )


def write_xgboost(folder: Path, booster: xgboost.Booster, rows: pd.DataFrame) -> None:
    folder.mkdir(parents=True)
    booster.save_model(folder / "model.ubj")
    nodes = booster.trees_to_dataframe().dropna(subset="Split")
    splits = pd.DataFrame({"feature": nodes["Feature"], "value": nodes["Split"].astype(np.float32)})
    write_rows(
        folder, rows, splits, lambda table: booster.predict(xgboost.DMatrix(table, enable_categorical=True))
    )


def write_imported_text(model: Path, features: list[str]) -> None:
    """Deploys an application that ranks by the model, and keeps the text that content nodes get."""
    types = {"attribute(brand)": "string", "attribute(shop)": "int"}
    fields = "\n".join(
        f"field {name.removeprefix('attribute(')[:-1]} type {types.get(name, 'double')} {ATTRIBUTE}"
        for name in features
    )
    call = f'{"xgboost" if model.suffix == ".ubj" else "lightgbm"}("{model.name}")'
    with tempfile.TemporaryDirectory() as scratch:
        app = Path(scratch)
        for part in ("models", "schemas"):
            (app / part).mkdir()
        shutil.copy(model, app / "models")
        (app / "services.xml").write_text(SERVICES)
        (app / "schemas/doc.sd").write_text(
            f"schema doc {{\n document doc {{\n{fields}\n }}\n"
            f" rank-profile own {{\n first-phase {{\n expression: {call}\n }}\n }}\n}}\n"
        )
        command = [str(Path(__file__).resolve().parents[1] / "dev"), "java", "deploy", scratch, "own"]
        answer = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    if answer["error"]:
        sys.exit(f"{model}: {answer['error']}")
    (model.parent / "imported.expression").write_text(
        answer["properties"]["rankingExpression(firstphase).rankingScript"]
    )


def main() -> None:
    root = Path(sys.argv[1])
    random = np.random.default_rng(1)
    training, held_out = make_rows(TRAINING_ROWS, random), make_rows(ROWS, random)
    grades = grades_for(training, random)
    groups = [GROUP] * (TRAINING_ROWS // GROUP)
    for kind, columns in {"numbers": list(training)[:COLUMNS], "categories": list(training)}.items():
        # Both trainers keep their default size of tree: 31 leaves, and a depth of 6.
        dataset = lightgbm.Dataset(training[columns], grades, group=groups)
        light = lightgbm.train({"objective": "lambdarank", "verbose": -1}, dataset, max(TREES))
        matrix = xgboost.DMatrix(training[columns], grades, group=groups, enable_categorical=True)
        for trees in TREES:
            first = lightgbm.Booster(model_str=light.model_to_string(trees))
            write_lightgbm(root / f"lightgbm_{kind}_{trees:04}", first, held_out[columns])
            # A slice of a longer model would lose the values of its categories.
            extreme = xgboost.train({"objective": "rank:ndcg", "eta": 0.1}, matrix, trees)
            write_xgboost(root / f"xgboost_{kind}_{trees:04}", extreme, held_out[columns])
    for model in sorted(root.glob("*/model.*")):
        write_imported_text(model, list(training))


if __name__ == "__main__":
    main()
