import numpy as np
import onnx.parser
import pandas as pd
import pytest

import onnx2expr


def compiled(graph, inputs):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17, "ai.onnx.ml" : 2]> {graph}')
    return onnx2expr.compile(model, inputs=inputs)


@pytest.fixture(scope="module")
def row_sums():
    return compiled(
        "g (float[1,n,2] d) => (float[1,1,1] y) <float[2] w = {10, 1}> { p = Mul(d, w) y = ReduceSum(p) }",
        {"d": ("attribute(rows)", "tensor<float>(r{},x[2])")},
    )


def test_documents_of_different_lengths(row_sums):
    documents = [[[1, 2], [3, 4]], [], np.array([[5, 6]]), None, {"b": [1, 1], "a": [2, 2]}]
    assert row_sums.inputs[0].shape == [1, None, 2]
    for data in [documents, {"d": documents}, pd.DataFrame({"rows": documents})]:
        assert row_sums.evaluate(data).scores.tolist() == [46, 0, 56, 0, 33]
    assert row_sums.verify({"d": documents})
    assert row_sums.evaluate({"d": [[1, 2], [3, 4]]}).scores.tolist() == [46]
    assert row_sums.evaluate(pd.DataFrame({"d": [[[1, 2]], [[3, 4]]]})).scores.tolist() == [12, 34]
    assert row_sums.evaluate(pd.DataFrame({"d": [None, None]})).scores.tolist() == [0, 0]
    with pytest.raises(onnx2expr.BadDataError, match="row 1"):
        row_sums.evaluate({"d": [[[1, 2]], [[1, 2], [3]]]})


def test_samples_can_be_passed_back(row_sums):
    samples = row_sums.sample_inputs(20)
    expected = [(rows @ [10, 1]).sum() for rows in samples["d"]]
    assert len({len(rows) for rows in samples["d"]}) > 5
    np.testing.assert_allclose(row_sums.evaluate(samples).scores, expected, rtol=1e-4, atol=1e-3)


def test_strings_and_their_weights():
    tags = ("attribute(tags)", "weightedset<string>")
    program = compiled(
        """g (string[1,n] keys, float[1,n] weights) => (float[1,1] y) {
            e = ai.onnx.ml.LabelEncoder <keys_strings = ["a", "b"], values_floats = [1.0, 10.0]> (keys)
            p = Mul(e, weights)
            y = ReduceSum(p)
        }""",
        {"keys": tags, "weights": tags},
    )
    lists = {"keys": [["b", "a"], [], ["unknown", "a"]], "weights": [[2, 3], [], [4, 5]]}
    sets = pd.DataFrame({"tags": [{"b": 2, "a": 3}, {}, {"unknown": 4, "a": 5}]})
    for data in [lists, pd.DataFrame(lists), sets]:
        assert program.evaluate(data).scores.tolist() == [23, 0, 5]
