import json
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pandas as pd
import pytest

import onnx2expr

X = np.array([[1, 0, 0], [0, 1, 1]], dtype=np.float32)
B = np.array([[10], [20]], dtype=np.float32)


def test_a_path_bytes_and_a_proto_give_the_same_text(ranker):
    path = Path("models/ranker.onnx")
    for model in (path, path.read_bytes(), onnx.load(path)):
        assert onnx2expr.compile(model, name="ranker").text == ranker.text


def test_a_program_shows_its_parts(ranker):
    assert ranker.verification.verified
    assert ranker.text.startswith("rank-profile ranker {")
    assert ranker.score in [function.name for function in ranker.functions]
    assert [item.name for item in ranker.inputs] == ["features"]
    assert repr(ranker.inputs) == "[<Input 'features' [1, 8] from ['attribute(features)']>]"
    assert ranker.score in repr(ranker.functions)
    assert json.loads(ranker.manifest)["score"] == ranker.score
    for constant in ranker.constants:
        assert f"{constant.feature} {constant.type}" in ranker.text
        assert constant.value.size > 0


def test_options_reach_the_profile(dot_model):
    program = onnx2expr.compile(
        dot_model,
        inputs={"x": ("query(q)", "tensor<float>(k[3])")},
        pins={"b": [[4]]},
        phase="second",
        rerank_count=7,
        inherits="base",
    )
    for part in ("inherits base", "query(q) tensor<float>(k[3])", "second-phase", "rerank-count: 7"):
        assert part in program.text
    assert program.evaluate({"x": X}).scores.tolist() == [5, 9]


def test_many_documents_match_onnx_runtime(ranker):
    inputs = ranker.sample_inputs(100)
    session = onnxruntime.InferenceSession("models/ranker.onnx")
    expected = [session.run(None, {"features": row[None]})[0] for row in inputs["features"]]
    outputs, scores = ranker.evaluate(inputs)
    np.testing.assert_allclose(outputs["relevance"], np.concatenate(expected), rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(scores, outputs["relevance"].ravel(), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "x",
    [
        X,
        X.tolist(),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X.astype(">f4"),
        X.astype(np.float16),
        X.astype(np.longdouble),
        X.astype(np.int64),
        X.astype(bool),
        X.astype(object),
    ],
)
def test_any_layout_and_type_gives_the_same_scores(dot, x):
    assert dot.evaluate({"x": x, "b": B}).scores.tolist() == [11, 25]


def test_a_masked_cell_is_missing(dot):
    x = np.ma.array([[1, 1, 1], [1, 0, 0]], np.float32, mask=[[0, 1, 0], [0, 0, 0]])
    np.testing.assert_array_equal(dot.evaluate({"x": x, "b": np.zeros((2, 1))}).scores, [-np.inf, 1])


def test_a_suitable_array_is_not_copied(dot):
    x = np.ones((200_000, 3), dtype=np.float32)
    tracemalloc.start()  # It sees NumPy's memory.
    dot.evaluate({"x": x, "b": B[:1]})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_evaluation_lets_other_threads_run(ranker):
    inputs = ranker.sample_inputs(100_000)
    events = []

    def work():
        for _ in range(20):
            ranker.evaluate(inputs, threads=1)
        events.append("evaluated")

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So that only a release of the GIL switches threads.
    try:
        worker = threading.Thread(target=work)
        worker.start()
        events.append("meanwhile")
        worker.join()
    finally:
        sys.setswitchinterval(usual)
    assert events == ["meanwhile", "evaluated"]


def test_a_table_feeds_inputs_by_name_by_feature_or_by_number(dot, dot_model):
    assert dot.evaluate(pd.DataFrame({"x": list(X), "b": B.ravel()})).scores.tolist() == [11, 25]

    named = onnx2expr.compile(dot_model, features={"x": ["bm25(title)", "attribute(age)", "attribute(n)"]})
    table = pd.DataFrame(
        {"n": [0, 1], "b": [10, 20], "age": [0, 1], "bm25(title)": [1.0, 0.0], "id": ["p", "q"]}
    )
    assert named.evaluate(table).scores.tolist() == [11, 25]
    assert named.verify(table).documents == 2
    with pytest.raises(onnx2expr.BadDataError, match=r"no column for 'attribute\(age\)'"):
        named.evaluate(table.drop(columns="age"))

    single = onnx2expr.compile(dot_model, pins={"b": [[0]]})
    assert single.evaluate(pd.DataFrame(X)).scores.tolist() == [1, 5]
    assert single.evaluate(pd.DataFrame(X[:, ::-1], columns=["f2", "f1", "f0"])).scores.tolist() == [1, 5]
    missing = pd.DataFrame({"p": [1, None], "q": [0, 1], "r": [0, 1]}, dtype="Float64")
    np.testing.assert_equal(single.evaluate(missing, columns={"x": missing.columns}).scores, [1, -np.inf])
    with pytest.raises(onnx2expr.BadDataError, match="3 values in each row, but has 1"):
        single.evaluate(pd.DataFrame({"x": [1, 2, 3]}))
    assert single.evaluate(X).scores.tolist() == [1, 5]


def test_a_table_takes_a_query_and_expected_scores(dot, dot_model):
    table = pd.DataFrame({"p": [1, 0], "right": [11, 15], "q": [0, 1], "r": [0, 1]})
    chosen = {"x": ["p", "q..r"]}
    assert dot.evaluate(table, query={"b": 10}, columns=chosen).scores.tolist() == [11, 15]
    assert dot.verify(table, query={"b": 10}, columns=chosen, expect="right")
    assert not dot.verify(table, query={"b": 11}, columns=chosen, expect="right")

    named = onnx2expr.compile(dot_model, features={"x": ["attribute(p)", "query(boost)", "attribute(r)"]})
    assert named.evaluate(table, query={"boost": 5, "b": 0}).scores.tolist() == [11, 13]


@pytest.mark.parametrize(
    "names",
    [
        ["f0", "f1", "label"],
        ["f0", "f1", "f3"],
        ["p", "q", "r"],
        ["x_0", "x_1", "x_1"],
        ["x_0", "x_1", "x_2", "x_3"],
    ],
)
def test_a_table_and_its_file_are_refused_alike(dot, tmp_path, names):
    table = pd.DataFrame(np.ones((2, len(names))), columns=names).assign(b=B)
    table.to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(onnx2expr.BadDataError, match="--columns") as in_memory:
        dot.evaluate(table)
    with pytest.raises(onnx2expr.BadDataError) as in_file:
        dot.verify(tmp_path / "rows.csv")
    assert str(in_file.value).endswith(str(in_memory.value))


def test_columns_are_chosen_in_dicts_tables_and_files(dot, tmp_path):
    arrays = {"u": X[:, 0], "v": X[:, 1], "w": X[:, 2], "b": B.ravel()}
    chosen = {"x": ["w", "v", "u"]}
    assert dot.evaluate(arrays, columns=chosen).scores.tolist() == [13, 23]
    table = pd.DataFrame(arrays).assign(when=pd.Timestamp(0))
    assert dot.evaluate(table, columns=chosen).scores.tolist() == [13, 23]
    with pytest.raises(onnx2expr.BadDataError, match=r"column 'when'.*datetime64"):
        dot.evaluate(table, columns={"x": "u..w", "b": "when"})
    with pytest.raises(onnx2expr.BadDataError, match="no order"):
        dot.evaluate(arrays, columns={"x": "u..w"})
    table.to_csv(tmp_path / "rows.csv", index=False, header=False)
    assert dot.verify(tmp_path / "rows.csv", columns={"x": "1..3", "b": [4]}, no_header=True).documents == 2


def test_an_id_past_what_a_double_holds_is_refused():
    program = onnx2expr.compile(
        onnx.parser.parse_model("""
            <ir_version: 8, opset_import: ["" : 17]>
            g (int64[N] k) => (double[N] y) { y = Cast <to = 11> (k) }""")
    )
    assert program.evaluate(np.array([2**53])).scores.tolist() == [2**53]
    past = 2**53 + 1
    for data in ({"k": np.array([past])}, [1, past], [1.0, past], [2**70], pd.DataFrame({"k": [1, past]})):
        with pytest.raises(onnx2expr.BadDataError, match=r"'k': row \d: .* 2\^53"):
            program.evaluate(data)


def test_a_message_holds_no_escape_code(dot):
    with pytest.raises(onnx2expr.BadDataError) as raised:
        dot.evaluate(pd.DataFrame({"\x1b[2J": [1]}))
    assert "\\x1b[2J" in str(raised.value)


def test_strings_go_in():
    program = onnx2expr.compile(
        onnx.parser.parse_model("""
            <ir_version: 8, opset_import: ["" : 17, "ai.onnx.ml" : 2]>
            g (string[N] colour) => (float[N] y) {
                y = ai.onnx.ml.LabelEncoder <keys_strings = ["red", "blå"], values_floats = [1.0, 2.0],
                                             default_float = 9.0> (colour)
            }""")
    )
    colours = ["blå", "red", "green"]
    for data in (colours, np.array(colours), pd.DataFrame({"colour": colours})):
        assert program.evaluate(data).scores.tolist() == [2, 1, 9]


def test_verify_takes_arrays_and_files(dot, tmp_path):
    assert dot.verify({"x": X, "b": B}).documents == 2
    np.savez(tmp_path / "rows.npz", x=X, b=B, right=[11, 25], wrong=[11, 26])
    assert dot.verify(tmp_path / "rows.npz", expect="right")
    assert not dot.verify([tmp_path / "rows.npz"], expect="wrong")
    with pytest.raises(onnx2expr.BadOptionError, match="give the data"):
        dot.verify(expect="wrong")


def test_compile_verifies_on_the_given_rows(dot_model, tmp_path):
    frame = pd.DataFrame({"x_0": [1, 0], "x_1": [0, 1], "x_2": [0, 1], "b": [10, 20], "right": [11, 25]})
    program = onnx2expr.compile(dot_model, data=frame, expect="right")
    assert (program.verification.verdict, program.verification.documents) == ("verified", 2)
    with pytest.raises(onnx2expr.MismatchError, match="expected values differ"):
        onnx2expr.compile(dot_model, data=frame.assign(right=[11, 26]), expect="right")
    del frame
    program.write(tmp_path)


def test_a_check_against_our_own_program_is_not_called_verified():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17, "custom" : 1]>
        g (float[1,1] x) => (float[1,1] y) { dead = custom.Op(x) y = Neg(x) }""")
    report = onnx2expr.compile(model).verification
    assert report.verdict == json.loads(report.json())["verdict"] == "self-checked"
    assert not report


@pytest.mark.parametrize("constants", ["json", "lz4", "tbf"])
def test_a_written_package_evaluates_like_the_program(ranker, tmp_path, constants):
    ranker.write(tmp_path, constants=constants)
    assert list(tmp_path.rglob(f"*.{constants}"))
    inputs = ranker.sample_inputs(5)
    assert (
        onnx2expr.open_package(tmp_path).evaluate(inputs).scores.tolist()
        == ranker.evaluate(inputs).scores.tolist()
    )


def test_the_explanation_lists_rules_on_request(ranker):
    assert ranker.explain().rules is None
    explanation = ranker.explain(rules=True)
    rules = {rule.name: rule for rule in explanation.rules}
    assert rules["squeeze"].stage == "canonical form"
    assert rules["squeeze"].count == 1
    assert isinstance(rules["squeeze"].saved, float)
    assert explanation.caps == []
    assert "squeeze" in repr(explanation)


def test_the_explanation_shows_as_a_picture(ranker):
    explanation = ranker.explain()
    assert explanation.per_document > 0
    assert ranker.score in repr(explanation)
    assert "&lt;svg" in explanation._repr_html_()


def test_errors_are_typed_and_say_what_is_wrong(dot, dot_model, tmp_path):
    with pytest.raises(onnx2expr.IoError, match=r"missing\.onnx"):
        onnx2expr.compile(tmp_path / "missing.onnx")
    with pytest.raises(onnx2expr.BadModelError):
        onnx2expr.compile(b"\xff\xfe no model")
    with pytest.raises(onnx2expr.BadOptionError, match="nothing"):
        onnx2expr.compile(dot_model, score="nothing")
    with pytest.raises(onnx2expr.BadOptionError, match="third"):
        onnx2expr.compile(dot_model, phase="third")
    with pytest.raises(TypeError, match="dims"):
        onnx2expr.compile(dot_model, dims={"N": "one"})
    with pytest.raises(TypeError, match="int"):
        onnx2expr.compile(3)
    for bad in (X[:, :2], [[1, 2, 3], [4]], X * 1j, [["a", "b", "c"]], None):
        with pytest.raises(onnx2expr.BadDataError):
            dot.evaluate({"x": bad, "b": B})
    with pytest.raises(onnx2expr.BadDataError):
        dot.evaluate(X)


def test_a_package_keeps_its_wiring_until_told_otherwise(dot_model, tmp_path):
    path, app = tmp_path / "dot.onnx", tmp_path / "app"
    onnx.save(dot_model, path)
    wiring = {"score": "y * 2", "inputs": {"b": "query(b)"}, "phase": "second", "match_inputs": True}
    onnx2expr.compile(path, **wiring).write(app, constants="tbf")

    def manifest():
        return json.loads((app / "onnx2expr/dot/dot.json").read_text())

    first = manifest()
    assert first["matched_inputs"] == ["attribute(x)", "query(b)"]
    assert [(model.name, model.file) for model in onnx2expr.recorded_models(app)] == [("dot", str(path))]
    onnx2expr.recompile(app).write(app)
    assert manifest() == first
    assert any("--phase second" in note for note in onnx2expr.compile(path).write(app))
    assert manifest() == first
    assert onnx2expr.open_package(app).evaluate({"x": X, "b": B}).scores.tolist() == [22, 50]

    onnx2expr.compile(path, phase="first", functions_only=True).write(app, forget="match_inputs")
    assert (manifest()["phase"], manifest()["profile"]) == ("first", "dot_functions")
    assert manifest()["matched_inputs"] == []
    with pytest.raises(onnx2expr.BadOptionError, match=r"dot\.dot"):
        onnx2expr.recompile(app, "other")


def test_a_feed_is_scored_by_any_profile_and_phase(dot_model, tmp_path):
    app, feed, body = tmp_path / "app", tmp_path / "feed.jsonl", tmp_path / "query.json"
    onnx2expr.compile(dot_model, name="dot", features={"b": ["query(b) - attribute(age)"]}).write(app)
    (app / "schemas/dot/mine.profile").write_text(
        "rank-profile mine inherits dot {\n second-phase {\n expression: 2 * dot_score\n }\n}\n"
    )
    puts = [("dot::1", [1, 1, 1]), ("user::2", [0, 0, 0]), ("dot::3", [2, 2, 2])]
    feed.write_text(
        "\n".join(json.dumps({"put": f"id:n:{to}", "fields": {"x": x, "age": 1}}) for to, x in puts)
    )
    body.write_text('{"input.query(b)": 4}')

    results = onnx2expr.open_package(app, "dot").evaluate_files(feed, query=body)
    assert results.scores.tolist() == [9, 15]
    assert results.outputs["y"].tolist() == [[9], [15]]
    assert results.ids == ["id:n:dot::1", "id:n:dot::3"]
    assert "'user'" in results.notes[0]
    mine = onnx2expr.open_package(app, "dot.mine")
    assert mine.evaluate_files([feed, feed], query={"b": 1}).scores.tolist() == [12, 24, 12, 24]
    first = onnx2expr.open_package(app, "dot.mine", phase="first")
    assert first.evaluate({"x": [1, 1, 1], "age": 1, "b": 4}).scores.tolist() == [9]
    with pytest.raises(onnx2expr.BadOptionError, match="path"):
        mine.evaluate_files([])


def test_an_operator_that_only_onnx_runtime_has_becomes_a_part(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 17, "com.microsoft" : 1]>
        g (float[1,1] x) => (float[1,1] y) { [invert] y = com.microsoft.Inverse(x) }""")
    program = onnx2expr.compile(model, name="m")
    assert [part.nodes for part in program.parts] == [["invert"]]
    assert "invert" in program.placement
    program.write(tmp_path / "app")
    scores = onnx2expr.open_package(tmp_path / "app").evaluate({"x": [[[2]], [[4]]]}).scores
    np.testing.assert_allclose(scores, [0.5, 0.25])
    with pytest.raises(onnx2expr.UnsupportedError, match="Inverse"):
        onnx2expr.compile(model, onnx="never")
