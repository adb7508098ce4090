"""Boosters and estimators of LightGBM and XGBoost, as their saved files and their own predictions."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from onnx2expr import _core


class Trained(Protocol):
    """A booster or an estimator."""

    @property
    def predict(self) -> Callable[..., Any]: ...


class Booster:
    """The content of a model's file, and the trainer's prediction from the inputs of its program."""

    def __init__(
        self,
        name: str,
        content: bytes,
        features: list[str],
        predict_rows: Callable[[NDArray[Any]], Any],
        categorical: list[str],
        missing: float | None,
    ) -> None:
        self.name = name
        self.content = content
        self.missing = missing
        self._features = features
        self._predict_rows = predict_rows
        self._codes = {
            feature: {value: code for code, value in enumerate(values.tolist())}
            for feature, values in _core.category_values(content, categorical).items()
        }

    def predict(self, inputs: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
        if set(inputs) != set(self._features):
            rows = inputs["input"].reshape(-1, len(self._features))
        else:
            columns = [self._column(feature, inputs[feature].ravel()) for feature in self._features]
            # A query's value is given once for all documents.
            rows = np.column_stack(np.broadcast_arrays(*columns))
        return np.asarray(self._predict_rows(rows.astype(np.float64)), dtype=np.float64)

    def _column(self, feature: str, values: NDArray[Any]) -> NDArray[Any]:
        codes = self._codes.get(feature)
        return (
            values if codes is None else np.array([codes.get(value, math.nan) for value in values.tolist()])
        )


def adapt(model: Any, *, raw: bool, missing: float | None, categorical: list[str]) -> Booster | None:
    """None for any other model. A library that has not been imported has made none."""
    lightgbm, xgboost = sys.modules.get("lightgbm"), sys.modules.get("xgboost")
    if lightgbm and isinstance(model, lightgbm.Booster | lightgbm.LGBMModel):
        booster = model if isinstance(model, lightgbm.Booster) else model.booster_
        # Both `model_to_string` and `predict` stop at the best iteration.
        return Booster(
            f"LightGBM {lightgbm.__version__}",
            booster.model_to_string().encode(),
            booster.feature_name(),
            lambda rows: booster.predict(rows, raw_score=raw),
            categorical,
            missing,
        )
    if xgboost and isinstance(model, xgboost.Booster | xgboost.XGBModel):
        return _from_xgboost(xgboost, model, raw, missing)
    return None


def _from_xgboost(xgboost: Any, model: Any, raw: bool, missing: float | None) -> Booster:
    is_estimator = isinstance(model, xgboost.XGBModel)
    booster = model.get_booster() if is_estimator else model
    if is_estimator and missing is None and model.missing is not None and not math.isnan(model.missing):
        missing = float(model.missing)
    # An estimator's `predict` stops at the best iteration, and a booster's does not.
    stops_early = is_estimator and model.booster != "gblinear" and booster.attr("best_iteration") is not None
    rounds = booster.best_iteration + 1 if stops_early else 0
    # The reader stops there too if an estimator saved the file. A slice would lose the categories.
    saved = booster.copy()
    saved.set_attr(scikit_learn="{}" if stops_early else None)

    def predict_rows(rows: NDArray[Any]) -> Any:
        # XGBoost takes no infinity.
        largest = np.finfo(np.float32).max
        data = xgboost.DMatrix(np.clip(rows, -largest, largest), missing=missing)
        return booster.predict(data, output_margin=raw, iteration_range=(0, rounds), validate_features=False)

    features = booster.feature_names or [f"f{column}" for column in range(booster.num_features())]
    content = bytes(saved.save_raw("ubj"))
    return Booster(f"XGBoost {xgboost.__version__}", content, list(features), predict_rows, [], missing)
