// Models in several schemas, and the options that wire one into an application, as Vespa serves them.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "onnx2expr/onnx2expr.hpp"
#include "support/files.hpp"
#include "support/ml_models.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"
#include "vespa_java/services.hpp"
#include "vespa_java/serving.hpp"

namespace onnx2expr::testing {
namespace {

constexpr std::string_view kFields = R"(
    field a type float { indexing: attribute }
    field b type float { indexing: attribute })";

class Application {
 public:
  explicit Application(const std::vector<std::string>& schemas, const std::string& profiles = "") {
    write_file(folder / "services.xml", services_xml(schemas));
    for (const std::string& schema : schemas) {
      write_file(folder / text("schemas/{}.sd", schema),
                 text("schema {0} {{\n document {0} {{{1}\n }}\n{2}\n}}\n", schema, kFields, profiles));
    }
  }

  Program add(const std::string& model, const std::string& schema, CompileOptions options) const {
    options.package = {.directory = folder.path(), .schema = schema};
    options.model.onnx = OnnxUse::Never;
    Program program = compile_bytes(model, options);
    program.write(*options.package);
    return program;
  }

  static std::string document_of(const std::string& schema) {
    return text(R"({{"put": "id:n:{}::1", "fields": {{"a": 0.5, "b": -2}}}})", schema);
  }

  double score(const std::string& schema, const std::string& profile) const {
    return vespa_scores(folder.path(), document_of(schema), {schema, profile}).at(0);
  }

  TemporaryFolder folder;
};

ModelOptions reading_fields() { return {.features = {{"x", {"attribute(a)", "attribute(b)"}}}}; }

double own_score(const Program& program) {
  return program.evaluate({{"x", floats({1, 2}, {0.5, -2})}}).scores.at(0);
}

std::string forest(std::uint32_t seed) {
  const RandomTrees trees{.trees = 60, .features = 2};
  return trees.make(seed).regressor(trees.input_type());
}

TEST_CASE("Two schemas with a forest each under one name rank by their own trees", "[apps][wiring]") {
  const bool optimize = GENERATE(true, false);
  const Application application({"one", "two"}, "rank-profile heir inherits m {\n}");
  CompileOptions options{.model = reading_fields(), .profile = {.name = "m"}};
  options.model.optimize = optimize;
  const double first = own_score(application.add(forest(1), "one", options));
  const double second = own_score(application.add(forest(2), "two", options));
  REQUIRE(first != second);
  for (const char* profile : {"m", "heir"}) {
    CHECK(application.score("one", profile) == first);
    CHECK(application.score("two", profile) == second);
  }
}

TEST_CASE("A long function of the user's in another schema does not take the place of ours",
          "[apps][wiring]") {
  const Application application({"one", "two"});
  const Program program =
      application.add(forest(1), "two", {.model = reading_fields(), .profile = {.name = "m"}});
  std::string sum = "0";
  for (int term = 1; term < 600; ++term) sum += text(" + attribute(a) * {}", term);
  write_file(application.folder / "schemas/one/m.profile",
             text("rank-profile m {{\n function {0}() {{\n expression: {1}\n }}\n function m_forest1() {{\n "
                  "expression: "
                  "{1}\n }}\n first-phase {{\n expression: {0}\n }}\n}}\n",
                  program.profile().score, sum));
  CHECK(application.score("one", "m") == 0.5 * 599 * 600 / 2);
  CHECK(application.score("two", "m") == own_score(program));
}

TEST_CASE("A user's phase calls the score of a profile that has functions only", "[apps][wiring]") {
  const Application application(
      {"item"},
      "rank-profile own inherits m_functions {\n first-phase {\n expression: m_score + attribute(a)\n }\n}");
  CompileOptions options{.model = reading_fields(), .profile = {.name = "m", .functions_only = true}};
  options.model.score = "total * doubled:1";
  application.add(
      model_from_text("g (float[1,2] x) => (total, doubled) { total = ReduceSum(x) doubled = Add(x, x) }"),
      "item", options);
  CHECK(application.score("item", "own") == (-1.5 * -4) + 0.5);
}

TEST_CASE("Each hit returns what the model read, also for a column that it does not use", "[apps][wiring]") {
  const Application application({"item"});
  const Program program = application.add(
      model_from_text("g (float[3] x, float[2] q) => (y) <int64[2] used = {0, 1}> { some = Gather(x, used) y "
                      "= MatMul(some, "
                      "q) }"),
      "item",
      {.model = {.inputs = {{"q", {.feature = "query(q)"}}},
                 .features = {{"x", {"attribute(a)", "1 - attribute(b)", "attribute(a) * 8"}}}},
       .profile = {.name = "m", .match_inputs = true}});
  const Served served = serve(application.folder.path(), Application::document_of("item"),
                              {{"item", "m", R"json({"input.query(q)": "[4, 1]"})json"}});
  REQUIRE(served.error == "");
  const Hit& hit = served.results.at(0).hits.at(0);
  CHECK(hit.relevance == 5);
  using Cells = std::map<std::string, std::vector<double>>;
  CHECK(hit.match_features ==
        Cells{{"attribute(a)", {0.5}}, {"query(q)", {4, 1}}, {"m_x_1", {3}}, {"m_x_2", {4}}});
}

}  // namespace
}  // namespace onnx2expr::testing
