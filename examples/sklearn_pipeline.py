"""Trains a scikit-learn pipeline over named columns, and writes it as a Vespa application.

pip install scikit-learn skl2onnx pandas
python examples/sklearn_pipeline.py DIR
"""

import sys

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import onnx2expr

random = np.random.default_rng(0)
table = pd.DataFrame(
    {
        "price": random.exponential(50, 2000).astype(np.float32),
        "rating": random.choice([1, 2, 3, 4, 5, np.nan], 2000).astype(np.float32),
        "device": random.choice(["phone", "tablet", "desktop"], 2000),
    }
)
clicks = table["price"] < table["rating"].fillna(3) * np.where(table["device"] == "phone", 8, 15)

columns = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["price", "rating"]),
    (OneHotEncoder(handle_unknown="ignore"), ["device"]),
)
pipeline = make_pipeline(columns, LogisticRegression()).fit(table, clicks.astype(int))

# Each column is an input: two attributes, and a string that comes with the query.
program = onnx2expr.compile(to_onnx(pipeline, table[:1]), name="clicks", inputs={"device": "query(device)"})
program.write(sys.argv[1])
print(program.verification)

scores = np.asarray(program.evaluate(table).scores)
np.testing.assert_allclose(scores, pipeline.predict_proba(table)[:, 1], atol=1e-5)
print("The profile gives scikit-learn's scores for", len(table), "documents")
