"""These tests use an installed wheel, and run from a folder that has models/. See tests/packaging/run.sh."""

import onnx
import onnx.parser
import pytest

import onnx2expr


@pytest.fixture(scope="session")
def dot_model():
    """y = x . (1, 2, 3) + b"""
    return onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        dot (float[N,3] x, float[N,1] b) => (float[N,1] y) <float[3,1] w = {1, 2, 3}> {
            product = MatMul(x, w)
            y = Add(product, b)
        }""")


@pytest.fixture(scope="session")
def dot(dot_model):
    return onnx2expr.compile(dot_model, name="dot")


@pytest.fixture(scope="session")
def ranker():
    return onnx2expr.compile("models/ranker.onnx")
