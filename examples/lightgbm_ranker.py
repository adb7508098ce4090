"""Trains LambdaMART with LightGBM over Vespa's rank features, and writes it as a Vespa application.

pip install lightgbm pandas scikit-learn
python examples/lightgbm_ranker.py DIR
"""

import sys

import lightgbm
import numpy as np
import pandas as pd

import onnx2expr

# A column is named for its rank feature. A plain name, such as "brand", is an attribute.
random = np.random.default_rng(0)
rows = pd.DataFrame(random.exponential(size=(2000, 3)), columns=["bm25(title)", "bm25(body)", "popularity"])
rows["brand"] = pd.Categorical(random.choice(["acme", "bolt", "core"], len(rows)))
relevance = rows["bm25(title)"] + rows["bm25(body)"] * rows["popularity"] / 2 + (rows["brand"] == "bolt")
grades = np.minimum(relevance, 4).astype(int)
# Vespa gives NaN for an attribute that is not set.
rows.loc[random.random(len(rows)) < 0.1, "popularity"] = np.nan

ranker = lightgbm.LGBMRanker(n_estimators=50, verbose=-1).fit(rows, grades, group=[20] * 100)

program = onnx2expr.compile(ranker, name="lambdamart")
program.write(sys.argv[1])
print(program.verification)

scores = np.asarray(program.evaluate(rows).scores)
np.testing.assert_allclose(scores, ranker.predict(rows), atol=1e-5)
print("The profile gives LightGBM's scores for", len(rows), "documents")
