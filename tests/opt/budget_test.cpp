#include "support/budget.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <numeric>

#include "opt/fixture.hpp"
#include "tensor/fail.hpp"
#include "vespa/parse.hpp"
#include "vespa/target.hpp"

namespace onnx2expr::testing {
namespace {

/// Within a few hours of each other.
Cells timestamps(std::size_t count, std::size_t first = 0) {
  Cells cells(count);
  for (std::size_t i = 0; i < count; ++i)
    cells[i] = 1.7e9 + (128 * static_cast<double>((first + i + 1) * (i + 7) % 101));
  return cells;
}

/// For each of the columns, 1 in one row and -1 in the row that is `apart` further on.
Cells differences(std::size_t rows, std::size_t columns, std::size_t apart = 1) {
  Cells cells(rows * columns);
  for (std::size_t column = 0; column < columns; ++column) {
    cells[(column % rows * columns) + column] = 1;
    cells[((column + apart) % rows * columns) + column] = -1;
  }
  return cells;
}

std::vector<std::size_t> order_of(const Cells& scores) {
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t at) { return scores[at]; });
  return order;
}

TEST_CASE("budget: a layer that subtracts timestamps is not merged with the scale or the layer after it") {
  Optimized test;
  test.input("t", "T(k[4])", timestamps(4000));
  test.let("w", "T(k[4],m[2]):[[1, 0], [-1, 0], [0, 1], [0, -1]]").let("v", "T(m[2]):[0.7, -0.4]");
  test.of("reduce((reduce(t * w, sum, k) / 3600) * v, sum)", 1e-6);
}

TEST_CASE("budget: what the model gets exactly from timestamps stays exact") {
  Optimized test;
  test.input("t", "T(k[64])", timestamps(64)).input("rows", "T(i[24],k[64])", timestamps(1536));
  test.input("qnow", "T(k[64])", timestamps(64, 7)).input("qsigns", "T(k[64])", differences(64, 1));
  Cells days(64);
  for (std::size_t i = 0; i < days.size(); ++i) days[i] = 86400 * static_cast<double>(19700 + i);
  test.input("days", "T(k[64])", days).input("q", "T(m[64])");
  test.weights("d", "T(k[64],m[64])", differences(64, 64)).weights("w", "T(k[64],m[64])");
  test.weights("v", "T(m[64])").let("pick", "T(k[64],m[64])(k == m)");
  const std::string expression =
      GENERATE("reduce(reduce(t * d, sum, k) * q, sum)", "reduce(reduce(t * (d * 0.125), sum, k) * v, sum)",
               "reduce((reduce(t * pick, sum, k) - 1700000000) * v, sum)",
               "(reduce(t * pick, sum, k) - 1700000000) * 0.37", "reduce(t * qsigns, sum) / 3600",
               "reduce((days / 86400) * d, sum, k)", "reduce(reduce(rows * d, sum, k), sum, i)",
               "reduce(t * d, sum, k) + reduce(t * (w * 1e-9), sum, k)",
               "((reduce(t * pick, sum, k) - rename(qnow, k, m)) + v) + q");
  test.of(expression, 1e-5);
}

TEST_CASE("budget: round scales are not merged, and a sum with round weights is not split") {
  Optimized test;
  test.input("t", "T(k[64])").input("qnow", "T(k[64])").input("rows", "T(i[24],k[64])");
  CHECK(test.of("t / 60 / 60").instructions() == "JoinWithNumber JoinWithNumber");
  CHECK(test.of("t / 60 * 0.37").instructions() == "JoinWithNumber");
  Cells mixed = differences(128, 64, 64);
  std::fill_n(mixed.end() - 64, 63, 0.37);
  test.weights("w", "T(k[128],m[64])", mixed);
  CHECK(test.of("reduce(concat(qnow, t, k) * w, sum, k)").instructions() == "Concat DenseXWProduct");
  test.of("reduce(T(i[23],k[128])(rows{i:(i + k % 2),k:(k / 2)}) * w, sum, k)");
  CHECK(!test.instructions().contains("MixedSimpleJoin"));
}

TEST_CASE("budget: a sum with round weights passes on the need for the last bit") {
  Optimized test;
  test.input("n", "T(k[2])", {49, 0}).let("w", "T(j[2],k[2]):[[1, -1], [2, -1]]");
  CHECK(test.of("floor(reduce(((n * 0.1) * 10) * w, sum, k))", 0).text().contains("* 10"));
}

TEST_CASE("budget: weights near the limits of a float are not multiplied together") {
  const double size = GENERATE(1e-24, 1e24);
  Optimized test;
  test.input("x", "T(k[8])", Cells(8, 1 / size)).weights("w", "T(j[64],k[8])", Cells(512, 0.3 * size));
  test.weights("v", "T(j[64])", Cells(64, 0.3 * size))
      .within_budget("reduce(reduce(x * w, sum, k) * v, sum)");
}

TEST_CASE("budget: scores made of tiny activations keep the order of the plain program") {
  const auto [activation, size] =
      GENERATE(table<std::string, double>({{"sigmoid(x - 17)", 1},
                                           {"sigmoid(x - 70)", 1},
                                           {"elu(x)", 1e-9},
                                           {"x * (1 + erf(x * 0.70710678))", 1e-9}}));
  const std::string weights = GENERATE("[1, 20, -5]", "[0.9, 20.3, -5.1]");
  // All in one tensor, or one document at a time: each has its own forms.
  const std::string type = GENERATE("tensor<float>(i[1000],k[3])", "tensor<float>(k[3])");
  Cells cells;
  for (int row = 0; row < 1000; ++row)
    cells.insert(cells.end(), {-size, -size * (row * 37 % 1000) / 500, -size / 2});
  Harness harness(1000);
  harness.add_input("x", ir::parse_type(type), cells);
  const ir::Expr plain =
      harness.parse(text("reduce(({}) * tensor<float>(k[3]):{}, sum, k)", activation, weights));
  CAPTURE(activation, weights, type);
  CHECK(order_of(
            harness.run(opt::optimize(harness.program_of(plain), *vespa::content_node()).outputs[0].value)) ==
        order_of(harness.run(plain)));
}

TEST_CASE("budget: the tiny shares of a softmax keep their size") {
  Optimized test;
  Cells logits(1024, -60);
  Cells values(1024, 1);
  logits[0] = values[0] = 0;
  test.input("x", "T(k[1024])", logits).input("v", "T(k[1024])", values).let("e", "exp(x - reduce(x, max))");
  test.within_budget("reduce((e / reduce(e, sum)) * v, sum)");
  CHECK(!test.text().contains("exp"));
  CHECK(std::fabs((test.cells()[0] / (1023 * std::exp(-60))) - 1) < 1e-4);
}

TEST_CASE("budget: the judge tells a lost cancellation and a swamped activation from other rounding") {
  Harness harness;
  harness.add_input("t", ir::parse_type("tensor<float>(k[2])"), timestamps(2));
  harness.add_input("x", ir::parse_type("tensor<float>(k[2])"), {-17, -18});
  const auto passes = [&](const std::string& optimized, const std::string& plain) {
    return beyond_budget(harness.program_of(harness.parse(optimized)),
                         harness.program_of(harness.parse(plain)), harness.inputs())
        .empty();
  };
  const auto scale_may_move = [&](const std::string& weights) {
    return passes(text("reduce(t * (tensor<float>(k[2]):{} / 3600), sum)", weights),
                  text("reduce(t * tensor<float>(k[2]):{}, sum) / 3600", weights));
  };
  CHECK(scale_may_move("[0.31, -0.29]"));
  CHECK(!scale_may_move("[1, -1]"));
  CHECK(passes("1 / (1 + exp(-x))", "sigmoid(x)"));
  CHECK(!passes("(tanh(x / 2) + 1) / 2", "sigmoid(x)"));
}

}  // namespace
}  // namespace onnx2expr::testing
