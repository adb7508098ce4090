#include <fmt/ranges.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "onnx2expr/onnx2expr.hpp"
#include "support/files.hpp"
#include "support/models.hpp"
#include "tensor/fail.hpp"
#include "vespa_java/services.hpp"
#include "vespa_java/serving.hpp"

namespace onnx2expr::testing {
namespace {

constexpr int kRows = 32;
constexpr int kWidth = 8;

std::string listed(int first, int count) {
  std::string list;
  for (int cell = first; cell < first + count; ++cell)
    list += text("{}{}", list.empty() ? "" : ",", (cell * 7 % 19) - 9);
  return list;
}

/// A masked mean, which needs both the mask and the rows to be padding.
std::string masked_mean() {
  return model_from_text(text(R"(
    g (float[1,32,8] doc, float[1,32] mask) => (y)
      <float[8,512] w = {{{}}}, float scale = {{0.0137}}, int64[1] last = {{2}}> {{
      product = MatMul(doc, w)
      scaled = Mul(product, scale)
      hidden = Sin(scaled)
      column = Unsqueeze(mask, last)
      kept = Mul(hidden, column)
      squares = Mul(kept, kept)
      total = ReduceSum <keepdims = 0> (squares)
      count = ReduceSum <keepdims = 0> (mask)
      y = Div(total, count)
    }})",
                              listed(0, kWidth * 512)));
}

TEST_CASE("Vespa gives the model's score on each branch that skips masked rows", "[apps]") {
  const bool is_mapped = GENERATE(false, true);
  const Phase phase = GENERATE(Phase::First, Phase::Global);
  CAPTURE(is_mapped, phase);
  const std::string model = masked_mean();
  const TemporaryFolder folder;
  write_file(folder / "services.xml", services_xml({"item"}));
  write_file(folder / "schemas/item.sd",
             text("schema item {{\n document item {{\n field doc type tensor<float>({},x[8]) {{ indexing: "
                  "attribute }}\n"
                  "{} }}\n}}\n",
                  is_mapped ? "t{}" : "t[32]",
                  is_mapped ? "" : "field mask type tensor<float>(t[32]) { indexing: attribute }\n"));
  const PackageOptions package{.directory = folder.path(), .schema = "item"};
  const Program program = compile_bytes(
      model,
      {.model = {.onnx = OnnxUse::Never}, .profile = {.name = "m", .phase = phase}, .package = package});
  program.write(package);
  REQUIRE_THAT(program.explain().text(), Catch::Matchers::ContainsSubstring("if padded"));

  std::string feed;
  std::vector<double> expected;
  for (const int length : {1, 7, 8, 15, 16, 32}) {
    std::vector<double> cells(std::size_t{kRows} * kWidth);
    std::vector<double> mask(kRows);
    std::string blocks;
    for (int row = 0; row < length; ++row) {
      mask[row] = 1;
      for (int cell = row * kWidth; cell < (row + 1) * kWidth; ++cell) cells[cell] = (cell * 7 % 19) - 9;
      blocks += text(R"({}"{}": [{}])", row == 0 ? "" : ",", row, listed(row * kWidth, kWidth));
    }
    const std::string fields =
        is_mapped ? text(R"("doc": {{{}}})", blocks) : text(R"("doc": {}, "mask": {})", cells, mask);
    feed += text(R"({{"put": "id:n:item::{}", "fields": {{{}}}}})", length, fields) + '\n';
    const Tensors inputs{{"doc", floats({1, kRows, kWidth}, cells)}, {"mask", floats({1, kRows}, mask)}};
    expected.push_back(run_onnx_runtime(model, inputs)[0].at(0));
  }
  const std::vector<double> scores = vespa_scores(folder.path(), feed, {"item", "m"});
  REQUIRE(scores.size() == expected.size());
  for (std::size_t i = 0; i < scores.size(); ++i)
    CHECK_THAT(scores[i], Catch::Matchers::WithinRel(expected[i], 1e-4));
}

}  // namespace
}  // namespace onnx2expr::testing
