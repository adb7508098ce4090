#include "verify/probes.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "support/ml_models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

io::Documents probes_of(const std::string& model) {
  return verify::probe_documents(ops::lower(load::load_bytes(model), {}));
}

/// A full tree of depth 4 with a feature for each level, so that every node can be reached.
TreeModel full_tree() {
  TreeModel model;
  for (std::int64_t id = 0; id < 31; ++id) {
    if (id < 15) {
      const std::int64_t level = std::ilogb(id + 1);
      model.nodes.push_back({0, id, "BRANCH_LEQ", level, 50 + 0.1 * static_cast<double>(id), 2 * id + 1,
                             2 * id + 2, id % 2 == 0});
    } else {
      model.nodes.push_back({0, id});
      model.weights.push_back({0, id, 0, static_cast<double>(id)});
    }
  }
  return model;
}

TEST_CASE("probes notice any threshold that is one float off, and any wrong missing-value direction") {
  for (const std::string steps :
       {"z = Identity(x)", "z = ai.onnx.ml.Scaler <offset = [0.0], scale = [-4.0]> (x)"}) {
    const auto model_of = [&](const TreeModel& trees) {
      return model_from_text(text(
          "g (float[N,4] x) => (y) {{ {} y = ai.onnx.ml.TreeEnsembleRegressor <n_targets = 1, {}> (z) }}",
          steps, trees.attributes("target")));
    };
    const io::Documents probes = probes_of(model_of(full_tree()));
    const Tensors inputs{{"x", probes.inputs.at(0).reshaped({probes.count, 4})}};
    const std::vector<Tensor> expected = run_onnx_runtime(model_of(full_tree()), inputs);
    for (std::size_t position = 0; position < 15; ++position) {
      for (const float direction : {-99.F, 99.F, 0.F}) {
        CAPTURE(steps, position, direction);
        TreeModel spoiled = full_tree();
        TreeModel::Node& node = spoiled.nodes[position];
        if (direction == 0) node.nan_is_true = !node.nan_is_true;
        if (direction != 0) node.threshold = std::nextafter(static_cast<float>(node.threshold), direction);
        CHECK(run_onnx_runtime(model_of(spoiled), inputs) != expected);
      }
    }
  }
}

TEST_CASE("probes try the categories that a tree tests, behind an encoder") {
  TreeModel trees;
  trees.add_stump("LEQ", 0.5, false, 1, 2);
  const io::Documents probes = probes_of(model_from_text(text(R"(
    g (int64[N,1] id) => (y) {{
      x = ai.onnx.ml.LabelEncoder <keys_int64s = [16777217], values_floats = [1.0]> (id)
      y = ai.onnx.ml.TreeEnsembleRegressor <n_targets = 1, {}> (x)
    }})",
                                                              trees.attributes("target"))));
  const std::vector<std::int64_t> ids = probes.inputs.at(0).to_int64s();
  CHECK(std::ranges::contains(ids, 16777217));
  CHECK(std::ranges::contains(ids, 16777218));
}

TEST_CASE("a model without trees has no probes") {
  CHECK(probes_of(model_from_text("g (float[N,4] x) => (y) { y = Relu(x) }")).count == 0);
}

}  // namespace
}  // namespace onnx2expr::testing
