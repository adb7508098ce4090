import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.base import clone

import onnx2expr

COUNT = 400
SMALL = {"n_estimators": 8, "n_jobs": 1}
LIGHT = {**SMALL, "verbose": -1, "min_data_per_group": 5}
EXTREME = {**SMALL, "enable_categorical": True}


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "bm25(title)": random.gamma(2, size=COUNT),
            "price": np.where(random.random(COUNT) < 0.2, np.nan, random.integers(0, 9, COUNT)),
            "created": 1_700_000_000.0 + random.integers(0, 5_000, COUNT),
            "brand": pd.Categorical(random.choice(["acme", "bolt", "core", "dyne"], COUNT)),
            "shop": pd.Categorical(random.choice([7, 300, 16_777_217], COUNT)),
        }
    )


@pytest.fixture(scope="module")
def grades(rows):
    score = rows["bm25(title)"] - rows["price"].fillna(9) / 4 + np.sin(rows["created"] / 300)
    return pd.qcut(score + 2 * (rows["brand"] == "bolt") - 2 * (rows["shop"] == 300), 3, labels=False)


def assert_scores(program, rows, expected):
    np.testing.assert_allclose(program.evaluate(rows).scores, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("ranker", "trainer"),
    [(lightgbm.LGBMRanker(**LIGHT), "LightGBM"), (xgboost.XGBRanker(**EXTREME), "XGBoost")],
)
def test_a_ranker_is_verified_against_its_own_prediction(ranker, trainer, rows, grades, tmp_path):
    ranker.fit(rows, grades, group=[20] * (COUNT // 20))
    program = onnx2expr.compile(ranker, name="ranker")
    assert f"verified against {trainer}" in str(program.verification)
    assert f"verified against {trainer}" in str(program.verify(rows))
    assert_scores(program, rows, ranker.predict(rows))
    program.write(tmp_path)
    assert_scores(onnx2expr.open_package(tmp_path), rows, ranker.predict(rows))


@pytest.mark.parametrize("unfitted", [lightgbm.LGBMClassifier(**LIGHT), xgboost.XGBClassifier(**EXTREME)])
def test_a_classifier_scores_by_a_probability(unfitted, rows, grades):
    classifier = clone(unfitted).fit(rows, grades)
    program = onnx2expr.compile(classifier, score="prediction:1")
    assert_scores(program, rows, classifier.predict_proba(rows)[:, 1])

    classifier = clone(unfitted).fit(rows, grades == 2)
    likely = classifier.predict_proba(rows)[:, 1]
    assert_scores(onnx2expr.compile(classifier), rows, likely)
    assert_scores(onnx2expr.compile(classifier, raw=True), rows, np.log(likely / (1 - likely)))


def test_a_booster_takes_bindings_and_arrays(rows, grades):
    numbers = rows.iloc[:, :3].to_numpy()
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(numbers, grades), 8)
    program = onnx2expr.compile(
        booster, features={"input": ["bm25(title)", "attribute(price)", "attribute(created)"]}
    )
    assert_scores(program, rows, booster.predict(numbers))

    matrix = xgboost.DMatrix(rows, grades, enable_categorical=True)
    booster = xgboost.train({}, matrix, 8)
    program = onnx2expr.compile(booster, inputs={"price": "query(limit)"})
    assert "verified against XGBoost" in str(program.verification)
    assert "query(limit)" in program.text


def test_early_stopping_counts_as_in_each_predict(rows, grades, tmp_path):
    noise = [(rows, grades.sample(frac=1, random_state=0))]
    estimator = xgboost.XGBRegressor(**EXTREME, early_stopping_rounds=2).fit(
        rows, grades, eval_set=noise, verbose=False
    )
    booster = estimator.get_booster()
    assert estimator.best_iteration + 1 < booster.num_boosted_rounds()
    estimator.save_model(tmp_path / "model.json")
    assert_scores(onnx2expr.compile(estimator), rows, estimator.predict(rows))
    assert_scores(onnx2expr.compile(tmp_path / "model.json"), rows, estimator.predict(rows))
    assert_scores(
        onnx2expr.compile(booster), rows, booster.predict(xgboost.DMatrix(rows, enable_categorical=True))
    )


def test_an_estimator_knows_its_missing_value(rows, grades):
    estimator = xgboost.XGBRegressor(**EXTREME, missing=0).fit(rows, grades)
    assert_scores(onnx2expr.compile(estimator), rows, estimator.predict(rows))


def test_a_prediction_that_the_file_does_not_give_is_a_mismatch(rows, grades):
    class Shifted(lightgbm.Booster):
        def predict(self, data, **options):
            return super().predict(data, **options) + 0.01

    saved = lightgbm.train({"verbose": -1}, lightgbm.Dataset(rows, grades), 8).model_to_string()
    with pytest.raises(onnx2expr.MismatchError, match="own prediction"):
        onnx2expr.compile(Shifted(model_str=saved))
