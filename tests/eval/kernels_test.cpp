#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <limits>
#include <random>

#include "eval/kernels/cellwise.hpp"
#include "eval/kernels/convert.hpp"
#include "eval/kernels/copy.hpp"
#include "eval/kernels/gather.hpp"
#include "eval/kernels/order.hpp"
#include "eval/kernels/product.hpp"
#include "eval/kernels/reduce.hpp"
#include "ir/build.hpp"
#include "ir/rounding.hpp"
#include "support/harness.hpp"
#include "vespa/parse.hpp"

namespace onnx2expr::testing {
namespace {

using namespace ir;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Cells edge_values() {
  Cells values{NAN, 0};
  for (const double size : {1e-40, 1e-20, 1e-4, 0.3,   0.5,   1.0,       1.5,        2.0, 3.0,  7.0,      8.0,
                            20.5,  87.0,  88.7, 100.0, 200.0, 8388607.0, 16777216.0, 3e9, 1e30, kInfinity}) {
    values.insert(values.end(), {size, -size});
  }
  return values;
}

Cells random_cells(std::int64_t count, unsigned seed, bool whole) {
  std::mt19937 random(seed);
  Cells cells(count);
  for (double& cell : cells)
    cell = whole ? static_cast<double>(random() % 5) - 2 : static_cast<float>(random()) / 1e9F;
  return cells;
}

Expr add_random(Harness& harness, const std::string& name, std::string_view type, bool whole = true) {
  const Type parsed = parse_type(type);
  return harness.add_input(name, parsed, random_cells(parsed.cell_count(), name.front(), whole));
}

void check_against_reference(const Harness& harness, Expr expression, double tolerance = 0) {
  const Cells expected = harness.reference(expression);
  for_each_instruction_set([&](const std::string& instructions) {
    CAPTURE(instructions);
    CHECK(first_difference(harness.run(expression), expected, tolerance) == "");
  });
}

TEST_CASE("every operator is right at NaN, the infinities and the ends of its range") {
  const Cells values = edge_values();
  for (const CellType cell : {CellType::Float, CellType::Double}) {
    Harness harness;
    const Expr x = harness.add_input("x", Type(cell, {{"a", std::ssize(values)}}), values);
    const Expr y = rename_all(x, {"b"});
    for (int op = 0; op <= std::to_underlying(UnaryOp::Tanh); ++op) {
      CAPTURE(to_string(cell), spelling(static_cast<UnaryOp>(op)));
      check_against_reference(harness, unary(static_cast<UnaryOp>(op), x),
                              cell == CellType::Float ? 5e-7 : 0);
    }
    for (int op = 0; op <= std::to_underlying(BinaryOp::Min); ++op) {
      CAPTURE(to_string(cell), spelling(static_cast<BinaryOp>(op)));
      check_against_reference(harness, binary(static_cast<BinaryOp>(op), x, y));
      check_against_reference(harness, binary(static_cast<BinaryOp>(op), x, -y));
      check_against_reference(harness, binary(static_cast<BinaryOp>(op), x, 0.3));
      check_against_reference(harness, binary(static_cast<BinaryOp>(op), 3, x));
    }
    check_against_reference(harness, map(x, round_to_float(harness.pool().parameter(0) * 1.1) * 3));
    check_against_reference(harness, cell_cast(x, CellType::Int8));
    check_against_reference(harness, cell_cast(x, CellType::BFloat16));
    check_against_reference(harness, harness.parse("tensor(a[44])(x{a:(x{a:(a)})})"));
  }
}

TEST_CASE("a fused formula rounds at each step, as Vespa does") {
  for (const char* type :
       {"tensor<float>(a[3])", "tensor<float>(a[21])", "tensor<float>(a[1000])", "tensor(a[77])"}) {
    Harness harness;
    add_random(harness, "x", type, false);
    for (const char* text : {"((0.3 * x + 0.7) * x + 0.1) * x / (x * x + 0.9)", "(x + 12582912) - 12582912",
                             "map(x, f(a)((a * a + 0.1) * a - 0.7))", "join(x, 0.1, f(a,b)(a * b + b))",
                             "tensor(b[2])(x{a:0} / x{a:1})",
                             "tensor(b[3])(max(x{a:(b)}, reduce(cell_cast(x, double) * x, max)))",
                             "tensor(b[3])(x{a:((x{a:(b)} + 16777216) - 16777216)})"}) {
      CAPTURE(type, text);
      check_against_reference(harness, harness.parse(text));
    }
  }
}

TEST_CASE("Vespa's edge rules hold") {
  const std::vector<std::pair<const char*, Cells>> cases{
      {"f == 0.1", {1, 0}},
      {"f{a:0} == 0.1", {0}},
      {"map(f, f(v)(v == 0.1))", {0, 0}},
      {"reduce(concat(f, tensor<float>(a[2])(0.5), A), max, A)", {0.5, NAN}},
      {"reduce(concat(tensor<float>(a[2])(0.5), f, A), max, A)", {0.5, 0.5}},
      {"reduce(tensor<float>(b[16777218])(f{a:0} > 0), sum)", {16777218}},
      {"if(f{a:1}, 1, 2)", {1}},
      {"if(f{a:0} * 1e-300, 1, 2)", {1}},
      {"tensor(b[4])(tensor(c[2]):[5,6]{c:(b * 0.75 - 1 + 0 * f{a:0})})", {0, 5, 5, 6}},
      {"cell_order(f, max)", {0, 1}},
  };
  Harness harness;
  harness.add_input("f", parse_type("tensor<float>(a[2])"), {0.1, NAN});
  for (const auto& [text, expected] : cases) {
    CAPTURE(text);
    CHECK(first_difference(harness.run(harness.parse(text)), expected) == "");
  }
}

TEST_CASE("matrix products are right at every edge of their tiles") {
  for (const auto [rows, columns, depth] : std::vector<std::array<std::int64_t, 3>>{{1, 64, 80},
                                                                                    {1, 203, 33},
                                                                                    {3, 128, 40},
                                                                                    {2, 70, 90},
                                                                                    {9, 27, 200},
                                                                                    {7, 48, 90},
                                                                                    {14, 5, 19},
                                                                                    {30, 530, 11},
                                                                                    {30, 300, 450},
                                                                                    {270, 130, 1020}}) {
    for (const CellType cell : {CellType::Float, CellType::Double}) {
      CAPTURE(rows, columns, depth, to_string(cell));
      const Cells left = random_cells(rows * depth, 1, true);
      const Cells right = random_cells(depth * columns, 2, true);
      Cells expected(rows * columns);
      for (std::int64_t row = 0; row < rows; ++row) {
        for (std::int64_t term = 0; term < depth; ++term) {
          double* sums = &expected[row * columns];
          const double factor = left[row * depth + term];
          const double* terms = &right[term * columns];
          for (std::int64_t column = 0; column < columns; ++column) sums[column] += factor * terms[column];
        }
      }
      Harness harness;
      const Type type(cell, {{"k", depth}, {"n", columns}});
      const Expr x = harness.add_input("x", Type(cell, {{"i", rows}, {"k", depth}}), left);
      const Expr weights =
          harness.pool().constant(type, Tensor::from_doubles(ElementType::Double, type.shape(), right));
      for (const Expr other : {weights, harness.add_input("y", type, right)}) {
        for_each_instruction_set([&](const std::string&) {
          CHECK(first_difference(harness.run(reduce(x * other, Aggregator::Sum, {"k"}), 2), expected) == "");
        });
      }
    }
  }
}

TEST_CASE("large tensors give the same bits on any number of threads, and in a slice of their own",
          "[threads]") {
  Harness harness;
  add_random(harness, "x", "tensor<float>(a[500],b[4099])", false);
  add_random(harness, "v", "tensor<float>(b[4099])", false);
  add_random(harness, "u", "tensor<float>(a[500])", false);
  // Each is computed whole, and for one position alone.
  const std::vector<std::array<const char*, 3>> cases{
      {"tanh(x * v + u)", "{a:499}", "tanh(x{a:499} * v + u{a:499})"},
      {"reduce(x, sum, a)", "{b:4098}", "reduce(tensor<float>(a[500],c[2])(x{a:(a),b:4098}), sum, a){c:0}"},
      {"reduce(x, sum, b)", "{a:499}", "reduce(tensor<float>(a[1],b[4099])(x{a:499,b:(b)}), sum, b){a:0}"},
      {"reduce(x, median, b)", "{a:499}",
       "reduce(tensor<float>(a[1],b[4099])(x{a:499,b:(b)}), median, b){a:0}"},
      {"reduce(x * v, sum, b)", "{a:499}", "reduce(x{a:499} * v, sum)"},
      {"rename(x, a, c)", "{c:499}", "x{a:499}"},
      {"tensor<float>(a[500],b[4099])(x{a:(u{a:(a)} * 99),b:(v{b:(b)} * 900)})", "{a:499}",
       "tensor<float>(b[4099])(x{a:(u{a:499} * 99),b:(v{b:(b)} * 900)})"}};
  for (const auto& [whole, address, part] : cases) {
    CAPTURE(whole);
    const Cells alone = harness.run(harness.parse(whole), 1);
    CHECK((harness.run(harness.parse(whole), 2) == alone));
    CHECK((harness.run(harness.parse(whole), 0) == alone));
    const Expr slice = harness.parse("(" + std::string(whole) + ")" + address);
    CHECK(first_difference(harness.run(slice, 2), harness.run(harness.parse(part))) == "");
  }
}

TEST_CASE("a kernel's validation names what is wrong") {
  using namespace eval;
  using Catch::Matchers::ContainsSubstring;
  CHECK_NOTHROW(CopyKernel({4}));
  CHECK_THROWS_WITH(CopyKernel({0}), ContainsSubstring("at least one byte"));
  CHECK_THROWS_WITH(CopyKernel({4, Nest(3)}), ContainsSubstring("one stride for each buffer"));
  CHECK_THROWS_WITH(GatherKernel({4, 1, {{ElementType::Bool}}}), ContainsSubstring("must be float"));
  CHECK_THROWS_WITH(ConvertKernel({ElementType::String}), ContainsSubstring("cannot read"));
  CHECK_THROWS_WITH(configure<CellwiseKernel>({}), ContainsSubstring("no terms"));
  const Term circular{UnaryOp::Neg, {Argument{Argument::Kind::Term, 0}}};
  CHECK_THROWS_WITH(CellwiseKernel({false, {circular}}), ContainsSubstring("does not precede"));
  CHECK_THROWS_WITH(ReduceKernel({false, Aggregator::Median}), ContainsSubstring("knows sum"));
  CHECK_THROWS_WITH(OrderKernel({false, Aggregator::Sum}), ContainsSubstring("knows median"));
  CHECK_THROWS_WITH(ProductKernel({false, ProductForm::Dots}), ContainsSubstring("consecutive terms"));
  CHECK_THROWS(configure<CopyKernel>({0}));
}

}  // namespace
}  // namespace onnx2expr::testing
