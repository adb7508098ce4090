#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <numbers>
#include <random>

#include "ir/rounding.hpp"
#include "opt/fixture.hpp"
#include "opt/rules.hpp"
#include "tensor/fail.hpp"
#include "vespa/content_node/rules.hpp"
#include "vespa/parse.hpp"
#include "vespa/print.hpp"
#include "vespa/target.hpp"

namespace onnx2expr::testing {
namespace {

const auto kContentNode = vespa::content_node();
const std::unordered_map<ir::Expr, int> kNoUses;
const opt::Site kHidden(*kContentNode, opt::Need::Hidden, false, kNoUses);

using Catch::Matchers::ContainsSubstring;

constexpr double kBudget = 4e-6;
constexpr double kSmallestNormal = 0x1p-126;

/// How far the result is from the function's value, as a share of what the budget allows: an input and a
/// result that are each off by their share of it.
double share_of_budget(ir::UnaryOp op, double input, double result) {
  const auto exact = [&](double x) { return op == ir::UnaryOp::Elu && x < 0 ? std::expm1(x) : apply(op, x); };
  if (result == exact(input) || (std::isnan(input) && std::isnan(result))) return 0;
  const double allowed =
      (kBudget * std::fabs(exact(input))) + std::fabs(exact(input * (1 + kBudget)) - exact(input));
  const double share = std::fabs(result - exact(input)) / (allowed + kSmallestNormal);
  return std::isnan(share) ? INFINITY : share;
}

/// A fine grid where activations bend and die away, then every size.
Cells all_sizes() {
  Cells inputs{NAN, INFINITY, -INFINITY, 0};
  for (int step = -900000; step < 200000; ++step) inputs.push_back(static_cast<float>(step * 1e-4));
  for (int step = -1490; step < 1270; ++step) {
    const double size = static_cast<float>(std::exp2(step * 0.1));
    inputs.insert(inputs.end(), {size, -size});
  }
  return inputs;
}

/// What a hidden softmax becomes, for rows of the given length.
Cells approximated(const std::string& expression, const Cells& cells, std::size_t length) {
  Harness harness;
  harness.add_input("x", ir::parse_type(text("tensor<float>(i[{}],j[{}])", cells.size() / length, length)),
                    cells);
  const ir::Expr form =
      vespa::approximate_softmax(opt::restore_softmax(harness.parse(expression), kHidden), kHidden);
  REQUIRE(form);
  return harness.run(form);
}

TEST_CASE("approximate_activations: each form stays within the budget, however small its value") {
  using enum ir::UnaryOp;
  const auto [op, length] = GENERATE(table<ir::UnaryOp, std::int64_t>(
      {{Tanh, 40}, {Tanh, 4000}, {Sigmoid, 40}, {Sigmoid, 4000}, {Erf, 40}, {Erf, 4000}, {Elu, 4000}}));
  CAPTURE(spelling(op), length);
  Cells inputs = all_sizes();
  const std::int64_t documents = (std::ssize(inputs) / length) + 1;
  inputs.resize(documents * length);
  Harness harness(documents);
  const ir::Expr x = harness.add_input("x", ir::parse_type(text("tensor<float>(j[{}])", length)), inputs);
  const ir::Expr form = vespa::approximate_activations(unary(op, x), kHidden);
  CHECK(form.is(length == 40 ? ir::Kind::Map : ir::Kind::Binary));
  const Cells results = harness.run(form);
  double worst = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    worst = std::max(worst, share_of_budget(op, inputs[i], results[i]));
  CHECK(worst <= 1);
  // 1 + tanh(x) must die away, and never turn negative.
  CHECK(results[1] == apply(op, INFINITY));
  CHECK(results[2] == apply(op, -INFINITY));
  CHECK(std::ranges::none_of(results, [&](double y) { return y < results[2] || y > results[1]; }));
}

const std::string kSoftmax = "exp(x - reduce(x, max, j)) / reduce(exp(x - reduce(x, max, j)), sum, j)";

TEST_CASE("approximate_activations: a tanh that is not hidden is right to a float's last bit") {
  Cells inputs{0, 1e-45F, 3e38F};
  for (int step = -30000; step < 4000; ++step)
    inputs.push_back(static_cast<float>(std::exp(step * 1e-3) * (step % 2 == 0 ? 1 : -1)));
  Optimized test;
  test.input("x", text("T(k[{}])", inputs.size()), inputs).of("tanh(x)");
  CHECK(test.value().is(ir::Kind::Map));
  Cells exact;
  for (const double input : inputs) exact.push_back(std::tanh(input));
  const auto is_close = [](double result, double wanted) {
    return std::fabs(result - wanted) <= 0x1p-23 * std::fabs(wanted);
  };
  CHECK(std::ranges::equal(test.cells(), exact, is_close));
}

TEST_CASE("vectorize_lambdas: a mask selects exactly, also where the masked cells are not finite") {
  const double odd = GENERATE(0.5, NAN, INFINITY);
  Cells cells(1024, -0.25);
  cells[0] = cells[64] = odd;
  Cells mask(16, 1);
  mask[0] = 0;
  Optimized test;
  test.input("x", "T(i[16],j[64])", cells)
      .input("m", "T(i[16])", mask)
      .of("join(m, x, f(a,b)(if(a, b, log(0))))", 0);
  CHECK(test.value().is(ir::Kind::If));
  CHECK(test.cells()[0] == -INFINITY);
}

TEST_CASE("vectorize_lambdas: NaN is replaced, saturated or kept just as the lambda would") {
  Cells cells(1024, 300);
  std::ranges::copy(Cells{NAN, -INFINITY, 7, -1}, cells.begin());
  Optimized test;
  test.input("x", "T(i[4],j[256])", cells);
  CHECK_THAT(test.of("join(isNan(exp(x)), exp(x), f(a,b)(if(a, 0, b)))", 0).text(),
             !ContainsSubstring("isNan"));
  CHECK_THAT(test.of("map(x, f(a)(if(a > 0, min(a, 255), 0)))", 0).text(), !ContainsSubstring("map"));
  CHECK(test.of("join(reduce(x, max, i), reduce(x * x, sum, i), f(a,b)(if(isNan(b), b, a)))", 0)
            .value()
            .is(ir::Kind::If));
}

TEST_CASE("vectorize_lambdas: halves round to even, for small and for huge cells") {
  const double last = GENERATE(0.5, 4194304.5, 8388609.0);
  Cells cells(512, last);
  std::ranges::copy(Cells{-2.5, -1.5, -0.5, 1.5, 2.5, 2.5000002F}, cells.begin());
  Optimized test;
  test.input("x", "T(k[512])", cells);
  ir::Pool pool;
  test.of(text("map(x, f(a)({})) + 1",
               vespa::print(ir::compound(ir::CompoundOp::RoundToEven, pool.parameter(0)))),
          0);
  CHECK(test.value()[0].is(ir::Kind::If));
  const Cells results = test.cells();
  CHECK(Cells(results.begin(), results.begin() + 6) == Cells{-1, -1, 1, 3, 3, 4});
}

TEST_CASE("approximate_activations: softmax stays within the budget") {
  const std::size_t length = GENERATE(2U, 32U, 1000U);
  std::mt19937 random(1);
  Cells inputs;
  // Half the rows have one winner and a crowd at one distance, whose errors all point the same way.
  for (int row = 0; row < 2000; ++row) {
    const double spread = row * row / 4e4;
    for (std::size_t j = 0; j < length; ++j) {
      const double distance = row % 2 == 0 ? std::min<double>(static_cast<double>(j), 1)
                                           : static_cast<double>(random() % 1000) / 1000;
      inputs.push_back(static_cast<float>(spread * (0.5 - distance)));
    }
  }
  const Cells results = approximated(kSoftmax, inputs, length);
  double worst = 0;
  for (std::size_t first = 0; first < inputs.size(); first += length) {
    double total = 0;
    double approximate_total = 0;
    double largest = -INFINITY;
    for (std::size_t j = first; j < first + length; ++j) {
      total += std::exp(inputs[j]);
      approximate_total += results[j];
      largest = std::max(largest, inputs[j]);
    }
    // Dividing by the results' own sum takes out the rounding of the float sum, which the plain form has too.
    for (std::size_t j = first; j < first + length; ++j) {
      const double exact = std::exp(inputs[j]) / total;
      const double size = (exact * (1 + largest - inputs[j])) + (kSmallestNormal / kBudget);
      const double error = std::fabs((results[j] / approximate_total) - exact) / size;
      if (!(error <= worst)) worst = error;
    }
  }
  CHECK(worst <= kBudget);
}

TEST_CASE("approximate_activations: a mask still masks, and NaN stays NaN") {
  Cells inputs(256, 0);
  std::ranges::copy(Cells{-INFINITY, -3.4e38, -10000}, inputs.begin());
  inputs[200] = NAN;
  const Cells results = approximated(kSoftmax, inputs, 128);
  CHECK(Cells(results.begin(), results.begin() + 3) == Cells{0, 0, 0});
  CHECK(std::all_of(results.begin() + 128, results.end(), [](double cell) { return std::isnan(cell); }));
}

TEST_CASE("approximate_activations: only what is hidden behind a sum that rounds") {
  Optimized test;
  test.input("x", "T(k[256])").weights("w", "T(k[256])");
  CHECK_THAT(test.of("reduce(sigmoid(x) * w, sum)").text(), !ContainsSubstring("sigmoid"));
  const std::string kept =
      GENERATE("sigmoid(x)", "reduce(log(sigmoid(x)) * w, sum)", "reduce((x / sigmoid(x)) * w, sum)",
               "reduce(sigmoid(x) * floor(w * 4), sum)", "reduce((sigmoid(x) > 0.5) * w, sum)");
  CHECK_THAT(test.of(kept).text(), ContainsSubstring("sigmoid"));
}

TEST_CASE("vectorize_extremes: relu is exact, keeps NaN, and stays as it is for Java") {
  Optimized test;
  Cells cells(64, -1);
  cells[1] = NAN;
  cells[2] = INFINITY;
  CHECK(test.input("x", "T(k[64])", cells).of("relu(x)", 0).instructions() == "Concat DenseSingleReduce");
  CHECK(test.of("relu(x)", 0, *vespa::java()).text() == "relu(attribute(x))");
}

TEST_CASE("approximate_activations: a dot product with the query hides, unless a comparison follows") {
  Optimized test;
  test.input("x", "T(k[256])").input("q", "T(k[256])");
  CHECK_THAT(test.of("reduce(sigmoid(x) * q, sum)").text(), !ContainsSubstring("sigmoid"));
  CHECK_THAT(test.of("reduce(sigmoid(x) * q, sum) > 0").text(), ContainsSubstring("sigmoid"));
}

TEST_CASE("approximate_gelu: both kinds stay within the budget on every size of input") {
  const bool is_by_tanh = GENERATE(false, true);
  Cells inputs{NAN, INFINITY};
  for (int step = -1000000; step <= 1000000; ++step) inputs.push_back(static_cast<float>(step * 7e-6));
  for (int power = -149; power < 127; ++power)
    inputs.insert(inputs.end(), {std::ldexp(1, power), -std::ldexp(1, power)});
  Harness harness;
  harness.add_input("x", ir::parse_type(text("tensor<float>(k[{}])", inputs.size())), inputs);
  const ir::Expr plain =
      harness.parse(is_by_tanh ? "(x * 0.5) * (tanh((x + pow(x, 3) * 0.044715) * 0.7978846) + 1)"
                               : "x * ((erf(x / 1.4142135) + 1) * 0.5)");
  const ir::Expr form = vespa::approximate_gelu(opt::restore_gelu(plain, kHidden)[0], kHidden);
  REQUIRE(form);
  const Cells results = harness.run(form);
  CHECK(std::isnan(results[0]));
  CHECK(results[1] == INFINITY);
  double worst = 0;
  for (std::size_t i = 2; i < inputs.size(); ++i) {
    const double x = inputs[i];
    const double gate = is_by_tanh ? std::tanh(std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x)))
                                   : std::erf(x / std::numbers::sqrt2);
    const double error =
        std::fabs(results[i] - (x * (gate + 1) / 2)) / (std::fabs(x) + (kSmallestNormal / kBudget));
    if (!(error <= worst)) worst = error;
  }
  // The gate is halved, and its error with it.
  CHECK(worst <= kBudget / 2);
}

TEST_CASE("approximate_gelu: only a hidden GELU, and nothing that merely looks like one") {
  Optimized test;
  test.input("x", "T(k[1024])").input("y", "T(k[1024])").weights("w", "T(k[1024])");
  const auto clamps = [&](const std::string& hidden) {
    return test.of(text("reduce(({}) * w, sum)", hidden), 1e-4).text().contains(", min, ");
  };
  CHECK(!clamps("(x * 0.5) * (1 + erf(x * 0.70710678))"));
  CHECK(clamps("x * (1 + erf(x * 0.7071))"));
  CHECK(clamps("y * (1 + erf(x * 0.70710678))"));
  CHECK(clamps("x * (2 + erf(x * 0.70710678))"));
  CHECK_THAT(test.of("x * (1 + erf(x * 0.70710678))").text(), ContainsSubstring("erf"));
}

TEST_CASE("approximate_activations: a hidden exp of what is never positive, also under log(1 + ..)") {
  Optimized test;
  test.input("x", "T(j[16],k[256])").weights("w", "T(j[16])");
  const auto calls_exp = [&](const std::string& kernel, const std::string& pooled) {
    test.let("kernels", text("reduce(exp({}), sum, k)", kernel));
    return test.within_budget(text("reduce({} * w, sum)", pooled)).text().contains("exp(");
  };
  CHECK(!calls_exp("pow(x, 2) * -50", "log(kernels + 1)"));
  CHECK(calls_exp("pow(x, 2) * -50", "log(kernels)"));
  CHECK(calls_exp("x * -50", "log(kernels + 1)"));
}

TEST_CASE("sum_by_product: rows are summed in vectors") {
  Optimized test;
  test.input("x", "T(j[48],k[64])");
  CHECK(test.within_budget("reduce(x, sum, k)").instructions() == "DenseXWProduct");
  CHECK(test.within_budget("reduce(x * x, sum, k)").instructions() == "MixedSimpleJoin DenseXWProduct");
}

TEST_CASE("leak_by_maximum: a slope from 0 to 1 takes one maximum") {
  Optimized test;
  Cells cells(64, -3);
  std::ranges::copy(Cells{NAN, INFINITY, -INFINITY, 5}, cells.begin());
  test.input("x", "T(k[64])", cells);
  CHECK(test.of("max(x, 0) + min(x, 0) * 0.1", 0).instructions() ==
        "JoinWithNumber Concat DenseSingleReduce");
  CHECK(test.of("max(x, 0) + min(x, 0) * 2", 0).cells()[4] == -6);
  CHECK(test.of("max(x, 0) + min(x, 0) * -1", 0).cells()[4] == 3);
}

TEST_CASE("pool_first: the bias and the ReLU see only the winners, and a NaN still wins") {
  Optimized test;
  Cells cells(1024);
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = static_cast<double>(i * 37 % 101) - 90;
  cells[70] = NAN;
  test.input("x", "T(i[16],j[64])", cells).weights("b", "T(j[64])").weights("by_row", "T(i[16])");
  const auto cells_with_bias = [&](const std::string& windows, const std::string& over) {
    test.of(text("join(reduce({0}, max, {1}), reduce({0} * {0}, sum, {1}), f(a,b)(if(isNan(b), b, a)))",
                 windows, over),
            0);
    const ir::Expr root = test.value();
    const std::vector<ir::Expr> values = opt::schedule({&root, 1});
    return std::ranges::find_if(values, [](ir::Expr value) { return value.is(ir::BinaryOp::Add); })
        ->type()
        .cell_count();
  };
  CHECK(cells_with_bias("max(x + b, 0)", "i") == 64);
  CHECK(std::isnan(test.cells()[6]));
  CHECK(cells_with_bias("T(i[8],j[64],k[2])(max(x + b, 0){i:(2 * i + k),j:(j)})", "k") == 512);
  CHECK(cells_with_bias("max(x + by_row, 0)", "i") == 1024);
}

}  // namespace
}  // namespace onnx2expr::testing
