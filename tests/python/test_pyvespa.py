import zipfile

import onnx.parser
import pytest
from vespa.package import ApplicationPackage, Field, RankProfile, SecondPhaseRanking

import onnx2expr


def test_a_model_joins_an_application_with_its_fields(ranker, tmp_path):
    application = ApplicationPackage(name="shop")
    ranker.add_to(application)
    application.to_files(tmp_path)

    assert f"field features type {ranker.inputs[0].type}" in (tmp_path / "schemas/shop.sd").read_text()
    inputs = ranker.sample_inputs(3)
    assert (
        onnx2expr.open_package(tmp_path).evaluate(inputs).scores.tolist()
        == ranker.evaluate(inputs).scores.tolist()
    )


def test_models_coexist_and_adding_one_again_replaces_it(ranker, dot):
    application = ApplicationPackage(name="shop")
    for program in (ranker, dot, ranker):
        program.add_to(application, schema="shop")
    names = zipfile.ZipFile(application.to_zip()).namelist()
    assert len(names) == len(set(names))
    assert {"schemas/shop.sd", "schemas/shop/ranker.profile", "schemas/shop/dot.profile"} <= set(names)


def test_a_text_field_is_set_up_for_bm25_and_notes_come_back(dot_model):
    application = ApplicationPackage(name="shop")
    features = {"x": ["bm25(title)", "attribute(age)", "attribute(n)"]}
    program = onnx2expr.compile(dot_model, features=features, inherits="base")
    with pytest.raises(onnx2expr.BadOptionError, match="no profile 'base'"):
        program.add_to(application)
    reranking = SecondPhaseRanking(expression="1")
    application.schema.add_rank_profile(RankProfile("base", first_phase="1", second_phase=reranking))
    notes = program.add_to(application)
    assert "enable-bm25" in application.schema.schema_to_text
    assert any("second phase" in note for note in notes)


def test_the_schemas_own_field_type_is_kept(dot, tmp_path):
    application = ApplicationPackage(name="shop")
    application.schema.add_fields(Field("x", "tensor<bfloat16>(v[3])", indexing=["attribute"]))
    dot.add_to(application)
    application.to_files(tmp_path)
    assert onnx2expr.open_package(tmp_path).inputs[0].type == "tensor<bfloat16>(v[3])"


def test_a_model_that_does_not_fit_changes_nothing(dot):
    application = ApplicationPackage(name="shop")
    application.schema.add_fields(Field("x", "tensor<float>(v[4])", indexing=["attribute"]))
    before = application.schema.schema_to_text
    with pytest.raises(onnx2expr.Error, match=r"v\[4\]"):
        dot.add_to(application)
    with pytest.raises(onnx2expr.BadOptionError, match="'shop'"):
        dot.add_to(application, schema="other")
    assert (application.schema.schema_to_text, application.include_files) == (before, [])

    application.schema.add_rank_profile(RankProfile("dot", first_phase="1"))
    with pytest.raises(onnx2expr.BadOptionError, match="already has"):
        dot.add_to(application)


def test_variable_length_fields_are_declared():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (int64[1,n] bag, int64[1,m] list) => (float[1,1] y) <float[3] table = {1, 2, 4}> {
          a = Gather(table, bag)  b = Gather(table, list)
          s = ReduceSum(a)  t = ReduceSum(b)  y = Sub(s, t) }""")
    inputs = {"bag": ("labels(attribute(bag))", "tensor<float>(id{})"), "list": ("attribute(items)", "array")}
    application = ApplicationPackage(name="shop")
    onnx2expr.compile(model, inputs=inputs).add_to(application)
    assert "fast-search" in application.schema.schema_to_text
    assert "field items type array<long>" in application.schema.schema_to_text
