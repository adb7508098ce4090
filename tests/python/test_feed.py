import json
import pickle

import numpy as np
import onnx.numpy_helper
import onnx.parser
import pytest
from vespa.package import ApplicationPackage

import onnx2expr

DOCUMENTS = [{"put": f"id:n:m::{n}", "fields": {"d": np.arange(4.0) - n, "title": "é"}} for n in range(5)]


@pytest.fixture(scope="module")
def towers():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        towers (float[1,8] q, float[1,4] d) => (float y) {
            a = MatMul(d, w1)  b = Tanh(a)  c = MatMul(b, w2)  v = Tanh(c)
            p = Mul(q, v)  y = ReduceSum <keepdims = 0> (p)
        }""")
    random = np.random.default_rng(0)
    for name, shape in {"w1": (4, 128), "w2": (128, 8)}.items():
        weights = random.normal(scale=0.2, size=shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return onnx2expr.compile(model, name="m", inputs={"q": "query(q)"}, store="d", retrieve=True)


@pytest.fixture
def package(towers, tmp_path):
    towers.write(tmp_path / "app")
    return tmp_path / "app"


def test_batches_and_files_give_the_same_documents(package, tmp_path):
    feeder = pickle.loads(pickle.dumps(onnx2expr.Feeder(package)))
    prepared = feeder.prepare(DOCUMENTS)
    assert [document["fields"]["title"] for document in prepared] == ["é"] * 5
    assert len({json.dumps(document["fields"]["m_dotproduct_float_x_8"]) for document in prepared}) == 5

    lines = [json.dumps(document, default=list) for document in DOCUMENTS]
    assert [json.loads(line) for line in feeder.prepare(lines)] == prepared
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    assert feeder.write(tmp_path / "in.jsonl", tmp_path / "out.jsonl").documents == 5
    assert (tmp_path / "out.jsonl").read_bytes().splitlines() == feeder.prepare(
        [line.encode() for line in lines]
    )
    assert [update["update"] for update in feeder.prepare(DOCUMENTS, update=True)] == [
        d["put"] for d in DOCUMENTS
    ]
    assert feeder.prepare([]) == []


def test_misuse_is_one_of_our_errors(package):
    feeder = onnx2expr.Feeder(package)
    with pytest.raises(onnx2expr.BadDataError, match="a list of documents"):
        feeder.prepare(DOCUMENTS[0])
    with pytest.raises(onnx2expr.BadDataError, match="line 2: field 'd'"):
        feeder.prepare([DOCUMENTS[0], {"put": "id:n:m::9", "fields": {"d": [1]}}])


def test_a_query_gets_its_vector(package):
    body = onnx2expr.Retriever(package).query({"input.query(q)": np.ones((1, 8)), "hits": 3}, target_hits=20)
    assert "{targetHits: 20}nearestNeighbor(m_dotproduct_float_x_8" in body["yql"]
    assert (body["hits"], body["input.query(m_dotproduct_float_x_8)"]) == (3, [1] * 8)


def test_pyvespa_gets_the_fields_and_the_index(towers, tmp_path):
    application = ApplicationPackage(name="shop")
    towers.add_to(application)
    application.to_files(tmp_path)
    assert "distance-metric: dotproduct" in (tmp_path / "schemas/shop.sd").read_text()
    assert towers.explain().stored_bytes == 8 + 4 * 8 + 4 * 4
