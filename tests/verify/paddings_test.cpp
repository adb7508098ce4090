#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <ranges>
#include <set>

#include "eval/evaluator.hpp"
#include "ir/zero_test.hpp"
#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "support/models.hpp"
#include "tensor/fail.hpp"
#include "verify/seeded.hpp"
#include "verify/survey.hpp"

namespace onnx2expr::testing {
namespace {

/// `hiding` makes `hidden` from `similar` and the input `given`.
std::string max_sim(const std::string& given, const std::string& hiding) {
  return model_from_text(text(R"(
    g (float[1,64,64] q, float[1,128,64] doc, {}) => (y)
      <float low = {{-10000}}, int64 one = {{1}}, int64 zero = {{0}}, int64 end = {{128}}, int64[1] last = {{2}}> {{
      columns = Transpose <perm = [0, 2, 1]> (doc)
      similar = MatMul(q, columns)
      {}
      best = ReduceMax <keepdims = 0> (hidden, last)
      y = ReduceSum <keepdims = 0> (best)
    }})",
                              given, hiding));
}

TEST_CASE("Seeded documents take each branch that skips masked rows") {
  const std::string model = GENERATE(
      max_sim("bool[1,128] mask", "hidden = Where(mask, similar, low)"),
      max_sim("bool[1,128] padding", "hidden = Where(padding, low, similar)"),
      max_sim("int64[1,128] ids", "off = Equal(ids, one) \n hidden = Where(off, low, similar)"),
      max_sim("float[1,128] mask", "hidden = Mul(similar, mask)"),
      max_sim("int64[1] length",
              "rows = Range(zero, end, one) \n on = Less(rows, length) \n hidden = Where(on, similar, low)"));
  const load::Model loaded = load::load_bytes(model);
  const graph::Lowered lowered{.program = ops::lower(loaded, {})};
  const ir::Program shipped = shipped_program(model);

  ir::Program choices = shipped;
  choices.outputs.clear();
  for (const ir::Expr node : verify::output_nodes(shipped)) {
    if (node.is(ir::Kind::If) && !node.is_scalar() && ir::tested_for_zeros(node[0]))
      choices.outputs.push_back({.element_type = ElementType::Double, .value = node[0]});
  }
  REQUIRE(choices.outputs.size() == 2);
  const eval::Evaluator evaluator(choices);
  std::set<int> branches;
  for (const verify::Seeded& block : verify::seeded_blocks({&loaded, &lowered, &shipped}, 0)) {
    if (block.rows.source != "padded sample" && block.rows.source != "wide-range sample" &&
        block.rows.source != "sample")
      continue;
    const std::vector<Tensor> tests = evaluator.run(block.rows.documents.inputs).outputs;
    for (std::int64_t document = 0; document < block.rows.documents.count; ++document)
      branches.insert(tests[1].at(document) == 0 ? 128 : (tests[0].at(document) == 0 ? 64 : 32));
  }
  CHECK(branches == std::set{32, 64, 128});
  CHECK_NOTHROW(compile_bytes(model, {}));
}

TEST_CASE("Documents that take different branches get their own results in one run") {
  const std::string model = max_sim("bool[1,128] mask", "hidden = Where(mask, similar, low)");
  const Program branched = compile_bytes(model, {.verify = false});
  NamedTensors inputs = branched.sample_inputs(7);
  inputs["q"] = branched.sample_inputs(1).at("q");
  const std::array lengths{128, 3, 64, 65, 32, 128, 40};
  for (const auto [cell, is_on] : std::views::enumerate(inputs.at("mask").mutable_cells<std::uint8_t>()))
    is_on = cell % 128 < lengths.at(cell / 128) ? 1 : 0;
  const Program plain = compile_bytes(model, {.model = {.optimize = false}, .verify = false});
  check_close(branched.evaluate(inputs).scores, plain.evaluate(inputs).scores);
}

TEST_CASE("An estimate leaves out the branches that a full document does not take") {
  const Explanation branched =
      compile_bytes(max_sim("bool[1,128] mask", "hidden = Where(mask, similar, low)"), {.verify = false})
          .explain();
  const Explanation whole =
      compile_bytes(max_sim("bool[1,64,128] each", "hidden = Where(each, similar, low)"), {.verify = false})
          .explain();
  double all = 0;
  for (const Explanation::Function& function : branched.functions) all += function.nanoseconds;
  CHECK(branched.per_document < 0.65 * all);
  CHECK(branched.per_document > 0.5 * all);
  CHECK_THAT(branched.text(), Catch::Matchers::ContainsSubstring("if padded"));
  CHECK_THAT(whole.text(), !Catch::Matchers::ContainsSubstring("if padded"));
}

}  // namespace
}  // namespace onnx2expr::testing
