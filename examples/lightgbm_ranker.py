"""Trains LambdaMART with LightGBM over Vespa's rank features, and writes it as a Vespa application.

pip install lightgbm onnxmltools scikit-learn
python examples/lightgbm_ranker.py DIR
"""

import sys

import lightgbm
import numpy as np
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType

import onnx2expr

FEATURES = ["bm25(title)", "bm25(body)", "attribute(popularity)", "attribute(age)"]

random = np.random.default_rng(0)
rows = random.exponential(size=(2000, len(FEATURES))).astype(np.float32)
grades = np.minimum(rows[:, 0] + rows[:, 1] * rows[:, 2] / (1 + rows[:, 3]), 4).astype(int)
# Vespa gives NaN for an attribute that is not set.
rows[random.random(len(rows)) < 0.1, 2] = np.nan

ranker = lightgbm.LGBMRanker(n_estimators=50, verbose=-1).fit(rows, grades, group=[20] * 100)

model = convert_lightgbm(ranker, initial_types=[("columns", FloatTensorType([1, len(FEATURES)]))])
program = onnx2expr.compile(model, name="lambdamart", features={"columns": FEATURES})
program.write(sys.argv[1])
print(program.verification)

scores = np.asarray(program.evaluate(rows).scores)
np.testing.assert_allclose(scores, ranker.predict(rows), atol=1e-5)
print("The profile gives LightGBM's scores for", len(rows), "documents")
