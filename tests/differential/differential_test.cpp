#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <ranges>
#include <set>

#include "differential/random_graph.hpp"
#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "support/budget.hpp"
#include "support/models.hpp"
#include "support/variable_graph.hpp"

namespace onnx2expr::testing {

TEST_CASE("Random graphs give ONNX Runtime's values") {
  for (const std::uint64_t seed : seeds_to_run(3)) {
    CAPTURE(seed);
    const RandomGraph graph = random_graph(seed);
    if (graph.nodes.empty()) continue;
    INFO(graph.description());
    graph.check_outputs();
  }
}

TEST_CASE("Random graphs on raw features stay within the error budget") {
  for (const std::uint64_t seed : seeds_to_run(2)) {
    CAPTURE(seed);
    const RandomGraph graph = raw_graph(seed);
    INFO(graph.description());
    const std::string model = graph.model();
    const ir::Program plain = ops::lower(load::load_bytes(model), graph.options);
    std::vector<Tensor> inputs;
    for (const ir::Input& input : plain.inputs) inputs.push_back(graph.inputs.at(input.name));
    CHECK(beyond_budget(shipped_program(model, graph.options), plain, inputs) == "");
  }
}

TEST_CASE("Verification finds no mismatch in a random graph", "[refusals]") {
  for (const std::uint64_t seed : seeds_to_run(1)) {
    CAPTURE(seed);
    const RandomGraph graph = seed % 3 == 0 ? raw_graph(seed) : random_graph(seed);
    if (graph.nodes.empty()) continue;
    INFO(graph.description());
    Report report;
    CHECK_NOTHROW(report = compile_bytes(graph.model(), {.model = graph.options, .verify = false}).verify());
    INFO(report.text());
    CHECK(report.verdict != Verdict::Mismatch);
  }
}

TEST_CASE("Random graphs with symbolic axes give ONNX Runtime's values at each length", "[lengths]") {
  for (const std::uint64_t seed :
       seeds_to_run(1) | std::views::stride(std::getenv("DIFFERENTIAL_GRAPHS") != nullptr ? 1 : 6)) {
    VariableGraph graph = variable_graph(seed);
    CAPTURE(seed);
    INFO(graph.description);
    for (const bool optimize : {false, true}) {
      graph.options.optimize = optimize;
      CAPTURE(optimize);
      Report report;
      CHECK_NOTHROW(
          report =
              compile_bytes(graph.model, {.model = graph.options, .verify = false}).verify({.seed = seed}));
      INFO(report.text());
      CHECK(report.why_not_onnx_runtime == "");
      CHECK(report.verdict != Verdict::Mismatch);
      CHECK(report.documents > 0);
    }
  }
}

TEST_CASE("Random graphs hold every operator that ONNX Runtime can run") {
  std::string nodes;
  for (std::uint64_t seed = 0; seed < all_recipes().size(); ++seed) {
    const RandomGraph graph = random_graph(seed, 1);
    CAPTURE(all_recipes()[seed].op);
    CHECK(!graph.nodes.empty());
    if (!graph.nodes.empty()) nodes += graph.nodes.front();
  }
  // These are newer than the opsets that are drawn, or ONNX Runtime has no kernel for them. ONNX's own node
  // tests are their reference.
  const std::set<std::string> absent{
      "BitCast", "CausalConvWithState", "CumProd", "DeformConv",    "DequantizePacked",
      "Expm1",   "FlexAttention",       "GeGLU",   "GroupedMatMul", "LinearAttention",
      "Log1p",   "LogCumSumExp",        "Pack",    "SwiGLU",        "TensorScatter",
      "Unpack"};
  for (const onnx2expr::Operator& op : ops::list_operators()) {
    // The ai.onnx.ml operators have random tests of their own.
    if (!op.supported || op.domain == "ai.onnx.ml" || absent.contains(op.name)) continue;
    const std::string call = "= " + (op.domain == "ai.onnx" ? op.name : op.domain + "." + op.name);
    const bool is_drawn = nodes.contains(call + "(") || nodes.contains(call + " <");
    CAPTURE(call);
    CHECK(is_drawn);
  }
}

}  // namespace onnx2expr::testing
