#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <functional>

#include "app/shop.hpp"
#include "support/errors.hpp"

namespace onnx2expr::testing {
namespace {

using Texts = std::vector<std::string>;

ModelOptions bound_to(const std::string& feature, const std::string& type = "") {
  return {.inputs = {{"x", {feature, type}}}};
}

ModelOptions with_column(const std::string& feature) {
  return {.features = {{"x", {feature, "attribute(list,0)", "query(n)"}}}};
}

std::string error_of(const std::function<void()>& work) try {
  work();
  return "no error";
} catch (const Error& error) {
  return error.what();
}

std::string notes_of(const Program& program) {
  std::string notes;
  for (const std::string& note : program.notes()) notes += note + "\n";
  return notes;
}

TEST_CASE_METHOD(ShopFolder, "an input gets the type that its binding has in the application") {
  write("search/query-profiles/types/root.xml", kUserType);
  for (const auto& [feature, type] : std::vector<std::pair<std::string, std::string>>{
           {"attribute(style)", "tensor<float>(d0[3])"},
           {"attribute(v)", "tensor<bfloat16>(k[3])"},
           {"query(user)", "tensor<float>(d0[3])"},
           {"constant(weights)", "tensor<float>(k[3])"},
           {"scaled(attribute(v), constant(row))", "tensor(k[3])"},
           {"user", "tensor<float>(k[3])"},
           {"tensor<float>(z[3])(unpack_bits(attribute(bits)){b:(z)})", "tensor<float>(z[3])"},
           {"sum(tensorFromLabels(attribute(labels), l) * query(t), l)", "tensor(k[3])"},
       }) {
    CAPTURE(feature);
    const Program program = compile(bound_to(feature));
    CHECK(program.profile().inputs.at(0).type == type);
    CHECK(!program.profile().text().contains("inputs {"));
    CHECK(notes_of(program) == "");
    CHECK(program.verify().verdict == Verdict::Verified);
  }
  CHECK(compile(bound_to("unpack_bits(attribute(bits))"), {.name = "m"},
                "g (float[1,8] x) => (y) { y = ReduceMax(x) }")
            .profile()
            .inputs.at(0)
            .type == "tensor<float>(b[8])");
  CHECK(compile({}, {.name = "m"}, "g (float[1,3] style) => (y) { y = ReduceMax(style) }")
            .profile()
            .inputs.at(0)
            .type == "tensor<float>(d0[3])");
}

TEST_CASE_METHOD(ShopFolder, "a binding that Vespa would refuse or misread is refused") {
  for (const auto& [feature, message] : std::vector<std::pair<std::string, std::string>>{
           {"query(user", "expected a closing bracket"},
           {"qeury(user)", "did you mean 'query'"},
           {"bm52(title)", "did you mean 'bm25'"},
           {"price", "write attribute(price)"},
           {"n", "write query(n)"},
           {"overlpa", "did you mean 'overlap'"},
           {"scaled(1)", "takes 2 arguments"},
           {"constant(hlaf)", "did you mean 'half'"},
           {"attribute(v)", "is a tensor<bfloat16>(k[3])"},
           {"user", "Bind a whole tensor with --input"},
           {"firstPhase", "not known in the first phase"},
           {"2 * firstPhaseRank", "not known in the first phase"},
           {"reciprocal_rank(two)", "from the global phase on"},
           {"abs(query(n))", "write fabs"},
           {"bm25(colour)", "needs an index"},
           {"bm25(title, 1, 2)", "is written bm25(index)"},
           {"fieldMatch(title).proximty", "did you mean 'proximity'"},
           {"freshness(colour)", "whose type is string"},
           {"attribute(title)", "is not an attribute"},
           {"attribute(colour)", "declares it as string"},
           {"attribute(tags)", "Read it as attribute(tags,KEY).weight"},
           {"attribute(price,1)", "Read it as attribute(price)"},
           {"attribute(maker)", "cannot read a field of type reference<brand>"},
           {"onnx(net){d0:0}", "cannot tell the type"},
       }) {
    check_mentions(error_of([&] { compile(with_column(feature)); }), {message});
  }
  check_mentions(error_of([&] { compile(bound_to("tensorFromLabels(attribute(labels))")); }),
                 {"fixed size 3", "mask(x)"});
  check_mentions(error_of([&] { compile(bound_to("unpack_bits(attribute(bits))")); }),
                 {"tensor<float>(b[8])"});
  check_mentions(error_of([&] { compile(bound_to("user", "tensor(k[3])")); }),
                 {"declares it as tensor<float>(k[3])"});
  check_mentions(error_of([&] { compile(bound_to("usre", "tensor(k[3])")); }), {"did you mean 'user'"});
  CHECK(compile(with_column("firstPhase"), {.name = "m", .phase = Phase::Second}).profile().score ==
        "m_score");
  CHECK(compile(with_column("firstPhase"), {.name = "m", .functions_only = true}).profile().name ==
        "m_functions");
}

TEST_CASE_METHOD(ShopFolder, "a field that the schema lacks gets its lines, and the nearest name") {
  check_mentions(error_of([&] { compile(with_column("bm25(titel)")); }),
                 {"field titel type string", "did you mean 'title'"});
}

TEST_CASE_METHOD(ShopFolder, "a parent that the schema lacks is refused") {
  check_mentions(
      error_of([&] { compile(with_column("attribute(clicks)"), {.name = "m", .inherits = {"bsae"}}); }),
      {"no profile 'bsae' to inherit", "did you mean 'base'"});
}

TEST_CASE("outside an application, no type is assumed") {
  const auto compile = [](ModelOptions model, const Texts& parents) {
    return compile_bytes(model_from_text(kDigits), {std::move(model), {.name = "m", .inherits = parents}});
  };
  check_mentions(error_of([&] { compile(bound_to("mine"), {}); }), {"'mine' is no rank feature"});
  check_mentions(error_of([&] { compile(bound_to("mine"), {"base"}); }), {"give the type"});
  check_mentions(error_of([&] { compile(bound_to("unpack_bits(attribute(e))"), {}); }),
                 {"needs a tensor<int8>"});
  check_mentions(error_of([&] { compile(with_column("bm52(title)"), {"base"}); }), {"did you mean 'bm25'"});
  CHECK(notes_of(compile(bound_to("mine", "tensor(k[3])"), {"base"})) == "");
  CHECK(notes_of(compile(with_column("mine"), {"base"})) == "");

  // Types that only the application knows are no fault of an expression, but its syntax and its names are.
  check_mentions(notes_of(compile(with_column("sum(mine * attribute(v), k)"), {"base"})),
                 {"Only your application"});
  check_mentions(notes_of(compile(bound_to("unpack_bits(attribute(e))", "tensor(k[3])"), {})),
                 {"Only your application"});
  check_mentions(error_of([&] { compile(with_column("attribute(v) +"), {}); }), {"expected a name"});
  check_mentions(error_of([&] { compile(with_column("attribute(v) + qeury(a)"), {}); }),
                 {"did you mean 'query'"});
  CHECK(
      !compile(with_column("sum(query(q) * attribute(v))"), {"base"}).profile().text().contains("inputs {"));
}

TEST_CASE_METHOD(ShopFolder, "another model's output has the type that its file declares") {
  write("files/net.onnx", model_from_text("g (float[n] ids) => (float[n] out) { out = Relu(ids) }"));
  write_profile("mine inherits base",
                "onnx-model net {\n file: files/net.onnx\n input ids: user\n output out: rectified\n}");
  const ProfileOptions heir{.name = "m", .inherits = {"mine"}};
  CHECK(compile(bound_to("onnx(net).rectified"), heir).profile().inputs.at(0).type == "tensor<float>(d0[3])");
  CHECK(compile(with_column("sum(onnx(net))"), heir).profile().score == "m_score");
  check_mentions(error_of([&] { compile(bound_to("onnx(net).out"), heir); }), {"has no output 'out'"});
}

TEST_CASE_METHOD(ShopFolder, "work on a binding of the query alone is done once for each query") {
  constexpr std::string_view kTowers = R"(g (float[1,3] x, float[1,3] v) => (y)
      <float[3,3] w = {1, 2, 3, 4, 5, 6, 7, 8, 10}> { h = MatMul(x, w)  t = Tanh(h)  p = Mul(t, v)  y = ReduceSum(p) })";
  const auto per_document = [&](const std::string& feature) {
    return compile(bound_to(feature), {.name = "m", .inherits = {"base"}}, kTowers).explain().per_document;
  };
  const double direct = per_document("query(t)");
  CHECK(per_document("user") == direct);
  CHECK(per_document("scaled(query(t), now)") == direct);
  CHECK(per_document("scaled(query(t), attribute(price))") > direct);
}

TEST_CASE("a new application declares each field as its features read it") {
  const TemporaryFolder folder;
  const auto fields_for = [&](const Texts& columns) {
    const Program program = compile_bytes(
        model_from_text(kDigits),
        {{.features = {{"x", columns}}}, {.name = "m"}, PackageOptions{.directory = folder.path()}});
    Texts fields;
    for (const RankProfile::Source& field : program.profile().fields)
      fields.push_back(text("{} {}{}", field.name, field.type, field.is_index ? " index" : ""));
    return fields;
  };
  CHECK(fields_for({"nativeRank(title,body)", "attribute(a,1)", "attribute(tags,k).weight"}) ==
        Texts{"title string index", "body string index", "a array<double>", "tags weightedset<string>"});
  CHECK(fields_for({"attribute(s).count", "attribute(s,k).contains",
                    "sum(tensorFromLabels(attribute(l))) + age(t)"}) ==
        Texts{"s weightedset<string>", "l array<string>", "t double"});
  check_mentions(error_of([&] { fields_for({"attribute(a)", "attribute(a,1)", "now"}); }), {"does not suit"});
  check_mentions(error_of([&] { fields_for({"attribute(a,k).weight", "2 * attribute(a,1)", "now"}); }),
                 {"another kind"});
}

TEST_CASE_METHOD(ShopFolder, "a schema under searchdefinitions/ gives its types") {
  std::filesystem::rename(path() + "/schemas", path() + "/searchdefinitions");
  const Program program = compile(bound_to("scaled(attribute(v), stored)"));
  CHECK(program.profile().inputs.at(0).type == "tensor<float>(k[3])");
  CHECK(program.write(package()).empty());
  check_mentions(error_of([&] { compile(bound_to("attribute(v)"), {.name = "base"}); }),
                 {"searchdefinitions/item.sd"});
}

TEST_CASE_METHOD(ShopFolder, "parents that conflict are refused") {
  for (const auto& [first, second, cause] : conflicts()) {
    write_profile("a", first);
    write_profile("b", second);
    const std::string error =
        error_of([&] { compile(bound_to("attribute(v)"), {"m", Phase::Second, 0, {"a", "b"}}); });
    if (cause.empty()) {
      CHECK(error == "no error");
    } else {
      check_mentions(error, {cause, "'a' (schemas/item/a.profile, line 1)", "'b'"});
    }
  }
  write_profile("a inherits base", "");
  write_profile("b inherits base", "");
  check_mentions(error_of([&] { compile(bound_to("user"), {.name = "m", .inherits = {"a", "b"}}); }),
                 {"the function"});

  write_profile("b", "first-phase { expression: 1 }");
  write_profile("heir inherits m, b", "");
  check_mentions(error_of([&] { compile(bound_to("user")); }), {"profile 'heir'", "first-phase expression"});
}

TEST_CASE_METHOD(ShopFolder, "a forest sets no rank property where an heir has another parent with some") {
  const std::string stumps = R"(g (float[1,3] x) => (y) { y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1,
      nodes_treeids = [0,0,0,1,1,1], nodes_nodeids = [0,1,2,0,1,2], nodes_featureids = [0,0,0,1,0,0],
      nodes_modes = ["BRANCH_LT","LEAF","LEAF","BRANCH_LT","LEAF","LEAF"], nodes_values = [0.5,0.0,0.0,1.5,0.0,0.0],
      nodes_truenodeids = [1,0,0,1,0,0], nodes_falsenodeids = [2,0,0,2,0,0], target_treeids = [0,0,1,1],
      target_nodeids = [1,2,1,2], target_ids = [0,0,0,0], target_weights = [1.0,2.0,4.0,8.0]>(x) })";
  const auto forest = [&] { return compile(bound_to("attribute(style)"), {.name = "m"}, stumps); };
  CHECK(forest().profile().properties.size() == 1);
  write_profile("tuned", "rank-properties { bm25(title).k1: 1.5 }");
  write_profile("heir inherits m, tuned", "");
  CHECK(forest().profile().properties.empty());
  check_mentions(notes_of(forest()), {"from only one parent"});
}

TEST_CASE_METHOD(ShopFolder, "an inherited drop limit is pointed out where the model's score meets it") {
  write_profile("strict", "first-phase {\n expression: 1\n rank-score-drop-limit: 0.5\n}");
  write_profile("late", "second-phase { rank-score-drop-limit: 2.5 }");
  const auto notes = [&](const std::string& parent, Phase phase) {
    return notes_of(compile(bound_to("attribute(v)"), {"m", phase, 0, {parent}}));
  };
  check_mentions(notes("strict", Phase::First), {"rank-score-drop-limit: 0.5", "strict.profile, line 4"});
  check_mentions(notes("late", Phase::Second), {"rank-score-drop-limit: 2.5"});
  CHECK(notes("strict", Phase::Second) == "");
}

}  // namespace
}  // namespace onnx2expr::testing
