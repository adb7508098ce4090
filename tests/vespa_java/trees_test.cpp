#include <catch2/catch_test_macros.hpp>
#include <limits>

#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "opt/optimize.hpp"
#include "support/ml_models.hpp"
#include "support/tree_documents.hpp"
#include "verify/probes.hpp"
#include "vespa/target.hpp"
#include "vespa_java/judge.hpp"

namespace onnx2expr::testing {
namespace {

/// Runs the probes, with each float arriving as a double that barely rounds to it.
void check_probes(const std::string& model, const ModelOptions& options) {
  constexpr std::int64_t kMostDocuments = 200;
  const ir::Program plain = ops::lower(load::load_bytes(model), options);
  io::Documents probes = verify::probe_documents(plain);
  REQUIRE(probes.count > 0);
  for (Tensor& input : probes.inputs) {
    if (input.element_type() == ElementType::Float) input = farthest_doubles(input);
  }
  std::vector<std::vector<Tensor>> documents;
  for (std::int64_t i = 0; i < std::min(probes.count, kMostDocuments); ++i) {
    documents.push_back(verify::document_at(plain.inputs, probes, i));
  }
  for (const Phase phase : {Phase::First, Phase::Global}) {
    CAPTURE(phase);
    check_program(plain, {.phase = phase}, documents);
    check_program(opt::optimize(plain, *vespa::java()), {.phase = phase}, documents);
  }
  check_program(opt::optimize(plain, *vespa::content_node()), {}, documents);
}

TEST_CASE("Trees take the model's branch at extreme thresholds in Java") {
  for (const std::string mode : {"LEQ", "LT", "EQ"}) {
    CAPTURE(mode);
    TreeModel trees;
    for (const double threshold :
         {0.671, 0.0, -1.0, double{std::numeric_limits<float>::max()}, kInf, -kInf}) {
      for (const bool nan_is_true : {false, true}) {
        trees.add_stump(mode, threshold, nan_is_true, 1 << trees.next_tree(), 0);
      }
    }
    check_probes(trees.regressor("float[N,1]"), {});
    check_probes(trees.regressor("double[N,1]"), {});
  }
}

TEST_CASE("Rewritten forests keep their branches in Java") {
  const RandomTrees shape{.trees = 8, .leaves = 80, .features = 3, .categorical = 1};
  check_probes(shape.make().regressor(shape.input_type()), scalar_columns(3));
}

TEST_CASE("A thousand trees of 255 leaves deploy") {
  const RandomTrees shape{.trees = 1000, .leaves = 255, .features = 100};
  check_program(opt::optimize(ops::lower(load::load_bytes(shape.make().regressor(shape.input_type())), {}),
                              *vespa::content_node()));
}

}  // namespace
}  // namespace onnx2expr::testing
