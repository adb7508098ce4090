#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <numbers>
#include <random>

#include "expr/parse.hpp"
#include "expr/print.hpp"
#include "expr/rounding.hpp"
#include "opt/fixture.hpp"
#include "opt/rules.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr double kBudget = 5e-7;

/// What a hidden activation becomes, for rows of the given length.
Cells approximated(const std::string& expression, const Cells& cells, std::size_t length) {
  Harness harness;
  harness.add_input("x", expr::parse_type(text("tensor<float>(i[{}],j[{}])", cells.size() / length, length)),
                    cells);
  const expr::Expr form = opt::approximate_activations(harness.parse(expression), {opt::Need::Absolute, {}});
  REQUIRE(form);
  return harness.run(form);
}

TEST_CASE("approximate_activations: tanh, sigmoid and erf stay within the budget on every size of input") {
  const auto op = GENERATE(expr::UnaryOp::Tanh, expr::UnaryOp::Sigmoid, expr::UnaryOp::Erf);
  Cells inputs{NAN, INFINITY, -INFINITY};
  for (int step = -1000000; step <= 1000000; ++step) inputs.push_back(static_cast<float>(step * 2e-5));
  for (int power = -149; power < 128; ++power)
    inputs.insert(inputs.end(), {std::ldexp(1, power), -std::ldexp(1, power)});
  const Cells results = approximated(text("{}(x)", spelling(op)), inputs, inputs.size());
  CHECK(std::isnan(results[0]));
  // The bound is absolute, so that it also holds for x times the result, as in GELU.
  double worst = 0;
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    const double error = std::fabs(results[i] - apply(op, inputs[i]));
    if (!(error <= worst)) worst = error;
  }
  CHECK(worst <= kBudget);
}

const std::string kSoftmax = "exp(x - reduce(x, max, j)) / reduce(exp(x - reduce(x, max, j)), sum, j)";

TEST_CASE("approximate_activations: the forms for few cells, and elu, stay within the budget") {
  const auto [op, length] = GENERATE(table<expr::UnaryOp, std::size_t>({{expr::UnaryOp::Tanh, 40},
                                                                        {expr::UnaryOp::Sigmoid, 40},
                                                                        {expr::UnaryOp::Erf, 40},
                                                                        {expr::UnaryOp::Elu, 4000}}));
  Cells inputs{INFINITY, -INFINITY, NAN, 3e38F, -3e38F};
  while (inputs.size() < 400000)
    inputs.push_back(static_cast<float>((static_cast<double>(inputs.size()) * 1e-4) - 20));
  Harness harness(std::ssize(inputs) / static_cast<std::int64_t>(length));
  const expr::Expr x = harness.add_input("x", expr::parse_type(text("tensor<float>(j[{}])", length)), inputs);
  const expr::Expr form = opt::approximate_activations(unary(op, x), {opt::Need::Absolute, {}});
  CHECK(form.is(op == expr::UnaryOp::Elu ? expr::Kind::Binary : expr::Kind::Map));
  const Cells results = harness.run(form);
  const auto is_close = [&](double input, double result) {
    const double exact = apply(op, input);
    const double size =
        op == expr::UnaryOp::Elu && std::isfinite(input) ? std::max(1.0, std::fabs(input)) : 1;
    return std::isnan(input) ? std::isnan(result)
                             : result == exact || std::fabs(result - exact) <= kBudget * size;
  };
  CHECK(std::ranges::mismatch(inputs, results, is_close).in1 - inputs.begin() == std::ssize(inputs));
}

TEST_CASE("approximate_activations: a tanh that is not hidden is right to a float's last bit") {
  Cells inputs{0, 1e-45F, 3e38F};
  for (int step = -30000; step < 4000; ++step)
    inputs.push_back(static_cast<float>(std::exp(step * 1e-3) * (step % 2 == 0 ? 1 : -1)));
  Optimized test;
  test.input("x", text("T(k[{}])", inputs.size()), inputs).of("tanh(x)");
  CHECK(test.value().is(expr::Kind::Map));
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
  CHECK(test.value().is(expr::Kind::If));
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
            .is(expr::Kind::If));
}

TEST_CASE("vectorize_lambdas: halves round to even, for small and for huge cells") {
  const double last = GENERATE(0.5, 4194304.5, 8388609.0);
  Cells cells(512, last);
  std::ranges::copy(Cells{-2.5, -1.5, -0.5, 1.5, 2.5, 2.5000002F}, cells.begin());
  Optimized test;
  test.input("x", "T(k[512])", cells);
  expr::Pool pool;
  test.of(text("map(x, f(a)({})) + 1", expr::print(expr::round_half_to_even(pool.parameter(0)))), 0);
  CHECK(test.value()[0].is(expr::Kind::If));
  const Cells results = test.cells();
  CHECK(Cells(results.begin(), results.begin() + 6) == Cells{-1, -1, 1, 3, 3, 4});
}

TEST_CASE("approximate_activations: softmax stays within the budget") {
  const std::size_t length = GENERATE(2U, 32U, 512U);
  std::mt19937 random(1);
  Cells inputs;
  // Half the rows have one winner and a crowd at one distance, whose errors all point the same way.
  for (int row = 0; row < 2000; ++row) {
    const double spread = row / 100.0;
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
    double size = 1;
    for (std::size_t j = first; j < first + length; ++j) {
      total += std::exp(inputs[j]);
      approximate_total += results[j];
      size = std::max(size, std::fabs(inputs[j]));
    }
    // Dividing by the results' own sum takes out the rounding of the float sum, which the plain form has too.
    for (std::size_t j = first; j < first + length; ++j) {
      const double error = std::fabs((results[j] / approximate_total) - (std::exp(inputs[j]) / total)) / size;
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

TEST_CASE("approximate_activations: only what is hidden behind signed weights") {
  Optimized test;
  test.input("x", "T(k[256])").weights("w", "T(k[256])");
  CHECK_THAT(test.of("reduce(sigmoid(x) * w, sum)").text(), !ContainsSubstring("sigmoid"));
  const std::string kept =
      GENERATE("sigmoid(x)", "reduce(log(sigmoid(x)) * w, sum)", "reduce((x / sigmoid(x)) * w, sum)",
               "reduce(sigmoid(x) * fabs(w), sum)", "reduce((sigmoid(x) > 0.5) * w, sum)");
  CHECK_THAT(test.of(kept).text(), ContainsSubstring("sigmoid"));
}

TEST_CASE("vectorize_extremes: relu is exact, keeps NaN, and stays as it is for Java") {
  Optimized test;
  Cells cells(64, -1);
  cells[1] = NAN;
  cells[2] = INFINITY;
  CHECK(test.input("x", "T(k[64])", cells).of("relu(x)", 0).instructions() == "Concat DenseSingleReduce");
  CHECK(test.of("relu(x)", 0, opt::Forms::BuiltIn).text() == "relu(attribute(x))");
}

TEST_CASE("approximate_activations: a state's dot product with the query hides it, unless it is magnified") {
  Optimized test;
  test.input("x", "T(k[256])").input("y", "T(k[256])").input("q", "T(k[256])");
  CHECK_THAT(test.of("reduce((sigmoid(x) * tanh(y)) * q, sum)").text(), !ContainsSubstring("sigmoid"));
  const std::string kept =
      GENERATE("reduce(sigmoid(x) * q, sum)", "1 / reduce((sigmoid(x) * tanh(y)) * q, sum)",
               "reduce((sigmoid(x) * (tanh(y) + 1)) * q, sum)");
  CHECK_THAT(test.of(kept).text(), ContainsSubstring("sigmoid"));
}

TEST_CASE("approximate_gelu: both kinds stay within the budget on every size of input") {
  const bool is_by_tanh = GENERATE(false, true);
  Cells inputs{NAN, INFINITY};
  for (int step = -1000000; step <= 1000000; ++step) inputs.push_back(static_cast<float>(step * 7e-6));
  for (int power = -149; power < 127; ++power)
    inputs.insert(inputs.end(), {std::ldexp(1, power), -std::ldexp(1, power)});
  Harness harness;
  harness.add_input("x", expr::parse_type(text("tensor<float>(k[{}])", inputs.size())), inputs);
  const expr::Expr plain =
      harness.parse(is_by_tanh ? "(x * 0.5) * (tanh((x + pow(x, 3) * 0.044715) * 0.7978846) + 1)"
                               : "x * ((erf(x / 1.4142135) + 1) * 0.5)");
  const expr::Expr form = opt::approximate_gelu(plain, {opt::Need::Absolute, {}});
  REQUIRE(form);
  const Cells results = harness.run(form);
  CHECK(std::isnan(results[0]));
  CHECK(results[1] == INFINITY);
  double worst = 0;
  for (std::size_t i = 2; i < inputs.size(); ++i) {
    const double x = inputs[i];
    const double gate = is_by_tanh ? std::tanh(std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x)))
                                   : std::erf(x / std::numbers::sqrt2);
    const double error = std::fabs(results[i] - (x * (gate + 1) / 2)) / std::max(1.0, std::fabs(x));
    if (!(error <= worst)) worst = error;
  }
  CHECK(worst <= kBudget);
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
    const expr::Expr root = test.value();
    const std::vector<expr::Expr> values = opt::schedule({&root, 1});
    return std::ranges::find_if(values, [](expr::Expr value) { return value.is(expr::BinaryOp::Add); })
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
