#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <set>

#include "models/cases.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "support/files.hpp"
#include "support/models.hpp"

namespace onnx2expr::testing {
namespace {

Closeness closeness_for(const ModelCase& model) {
  return model.name == "float16_mlp" ? Closeness{1e-2, 2e-3} : Closeness{1e-4, 1e-5};
}

void check_verified(const Report& report) {
  INFO(report.text());
  CHECK(report.verdict == Verdict::Verified);
}

void check_model(const ModelCase& model, const ModelOptions& options) {
  const Program program = compile(model.path(), {.model = options, .verify = false});
  CHECK(program.explain({.rules = true}).caps == std::vector<std::string>());
  const std::vector<DataSet> sets = model.data_sets();
  REQUIRE(!sets.empty());
  for (const DataSet& set : sets) {
    const std::vector<Tensor> outputs = program.evaluate(set.inputs).outputs;
    REQUIRE(outputs.size() == set.outputs.size());
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      CAPTURE(set.folder, output);
      check_close(outputs[output], set.outputs[output], closeness_for(model));
    }
  }
  const Report report = program.verify();
  check_verified(report);
  CHECK(report.why_not_onnx_runtime == "");
}

TEST_CASE("Each ranking model gives the outputs of its test data, and verifies") {
  for (ModelCase& model : model_cases(shared_path("data/models"))) {
    DYNAMIC_SECTION(model.name) {
      SECTION("optimized") { check_model(model, model.options); }
      if (!model.query_inputs.empty()) {
        SECTION("with query inputs") { check_model(model, model.options_with_query()); }
      }
      SECTION("-O0") {
        model.options.optimize = false;
        check_model(model, model.options);
      }
    }
  }
}

TEST_CASE("The models from Vespa's own tests verify") {
  const std::map<std::string, ModelOptions> sizes{
      {"dummy_transformer", {.dims = {{"batch", 1}, {"tokens", 8}}}},
      {"dynamic", {.shapes = {{"query_tensor", {1, 4}}, {"bias_tensor", {1, 2}}}}},
      {"guess_batch", {.dims = {{"batch1", 3}, {"batch2", 3}}}},
  };
  const std::set<std::string> refused_by_onnx_runtime{"gather", "mnist_softmax"};
  for (const std::filesystem::path& path :
       std::filesystem::directory_iterator(shared_path("data/vespa-models"))) {
    DYNAMIC_SECTION(path.stem().string()) {
      ModelOptions options = sizes.contains(path.stem()) ? sizes.at(path.stem()) : ModelOptions();
      for (const bool optimize : {false, true}) {
        options.optimize = optimize;
        const Report report = compile(path, {.model = options, .verify = false}).verify();
        INFO(report.text());
        CHECK(report.verdict ==
              (refused_by_onnx_runtime.contains(path.stem()) ? Verdict::SelfChecked : Verdict::Verified));
      }
    }
  }
}

TEST_CASE("The example models verify against ONNX Runtime, and have a score") {
  int models = 0;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator("models")) {
    if (path.extension() != ".onnx") continue;
    CAPTURE(path.string());
    const Program program = compile(path, {.verify = false});
    const Report report = program.verify();
    check_verified(report);
    CHECK(report.why_not_onnx_runtime == "");
    CHECK(program.profile().score != "");
    ++models;
  }
  CHECK(models > 0);
}

}  // namespace
}  // namespace onnx2expr::testing
