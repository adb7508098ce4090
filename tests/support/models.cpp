#include "support/models.hpp"

#include <catch2/catch_test_macros.hpp>

#include "onnx/load/file.hpp"
#include "onnx/load/node_labels.hpp"
#include "onnx/ops/ops.hpp"
#include "onnx2expr/error.hpp"
#include "opt/optimize.hpp"
#include "package/emit.hpp"
#include "package/read_back.hpp"
#include "support/resource_cap.hpp"
#include "verify/compare.hpp"
#include "verify/onnx_runtime.hpp"
#include "verify/sample.hpp"
#include "vespa/target.hpp"

namespace onnx2expr::testing {
namespace {

RankProfile profile_of(const std::string& model, const ModelOptions& options) {
  const load::Model loaded = load::load_bytes(model);
  const ir::Program plain = ops::lower(loaded, options);
  return package::emit(options.optimize ? opt::optimize(plain, *vespa::content_node()) : plain, {},
                       load::node_labels(loaded.graph))
      .profile;
}

}  // namespace

std::vector<Tensor> run_onnx_runtime(const std::string& model, const Tensors& inputs) {
  const load::Model loaded = load::load_bytes(model);
  Tensors used;
  for (const load::ValueInfo& input : loaded.graph.inputs) {
    if (inputs.contains(input.name)) used.emplace(input.name, inputs.at(input.name));
  }
  return verify::OnnxRuntime(loaded).run(used);
}

ir::Program shipped_program(const std::string& model, const ModelOptions& options) {
  return package::read_back(profile_of(model, options));
}

std::string profile_text(const std::string& model, const ModelOptions& options) {
  return profile_of(model, options).text();
}

std::vector<Tensor> run_compiled(const std::string& model, const Tensors& inputs,
                                 const ModelOptions& options) {
  const ir::Program program = shipped_program(model, options);
  std::vector<Tensor> document;
  for (const ir::Input& input : program.inputs) {
    if (!inputs.contains(input.name)) FAIL("the test gives no value for input " << input.name);
    document.push_back(inputs.at(input.name));
  }
  return eval::Evaluator(program).run(document).outputs;
}

std::string refusal(const std::string& model, const ModelOptions& options) {
  const ResourceCap cap;
  try {
    profile_of(model, options);
  } catch (const Error& error) {
    return error.what();
  }
  FAIL("the model compiles");
  return "";
}

void check_close(const Tensor& actual, const Tensor& expected, Closeness closeness) {
  const std::string difference =
      verify::first_difference(actual, expected, {closeness.relative, closeness.absolute});
  INFO(difference);
  CHECK(difference.empty());
}

void check_outputs(const std::string& model, const Tensors& inputs, const std::vector<Tensor>& expected,
                   const ModelOptions& options, Closeness closeness) {
  for (const bool optimize : {false, true}) {
    CAPTURE(optimize);
    ModelOptions level = options;
    level.optimize = optimize;
    const std::vector<Tensor> actual = run_compiled(model, inputs, level);
    REQUIRE(actual.size() == expected.size());
    for (std::size_t output = 0; output < actual.size(); ++output) {
      CAPTURE(output);
      check_close(actual[output], expected[output], closeness);
    }
  }
}

void check_matches_onnx_runtime(const std::string& model, const Tensors& inputs, const ModelOptions& options,
                                Closeness closeness) {
  const graph::Lowered lowered = ops::lower_in_detail(load::load_bytes(model), options);
  const std::vector<ir::Input>& needed = lowered.program.inputs;
  const std::vector<Tensor> sampled =
      verify::document_at(needed, verify::sample_documents(lowered.program, 1, 0), 0);
  Tensors all = inputs;
  all.insert(lowered.fixed_inputs.begin(), lowered.fixed_inputs.end());
  for (std::size_t input = 0; input < needed.size(); ++input) all.emplace(needed[input].name, sampled[input]);
  check_outputs(model, all, run_onnx_runtime(model, all), options, closeness);
}

}  // namespace onnx2expr::testing
