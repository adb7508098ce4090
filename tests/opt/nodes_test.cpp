#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "ir/facts.hpp"
#include "ir/rounding.hpp"
#include "ir/strides.hpp"
#include "opt/fixture.hpp"
#include "support/random_expression.hpp"
#include "vespa/print.hpp"

namespace onnx2expr::testing {
namespace {

using ir::Expr;

TEST_CASE("Each composite node has one value, as a node and as text") {
  Harness harness;
  const Expr x = harness.add_input("x", ir::parse_type("tensor<float>(i[2],j[2])"), {-1.5, 2.5, NAN, 1});
  const Expr v = harness.add_input("v", ir::parse_type("tensor<float>(j[2])"), {2, 4});
  harness.define("attribute(x)", x);
  harness.define("attribute(v)", v);
  const auto check = [&](Expr node, const Cells& expected) {
    REQUIRE(node.is_composite());
    CHECK(first_difference(harness.run(node), expected, 1e-6) == "");
    CHECK(first_difference(harness.run(harness.parse(vespa::print(node))), expected, 1e-6) == "");
  };
  check(ir::contraction(x, v, {"j"}), {7, NAN});
  check(ir::extreme(x, ir::Aggregator::Max, {"j"}), {2.5, NAN});
  check(ir::extreme(x, ir::Aggregator::Min, {"i"}), {NAN, 1});
  check(ir::softmax(x, {"j"}), {0.01798621, 0.98201379, NAN, NAN});
  check(ir::compound(ir::CompoundOp::RoundToEven, x), {-2, 2, NAN, 1});
  check(ir::compound(ir::CompoundOp::Gelu, x), {-0.1002108, 2.48447584, NAN, 0.84134475});
  check(ir::compound(ir::CompoundOp::GeluByTanh, x), {-0.10042842, 2.48491573, NAN, 0.84119199});
  const Expr wrapped = harness.pool().index("k") % 2;
  check(ir::view(ir::parse_type("tensor<float>(k[3])"), v, {&wrapped, 1}), {2, 4, 2});
}

TEST_CASE("A rounding comes back from its text as a node, also of a function's result") {
  Harness harness;
  const Expr sum = harness.add_input("x", {}, {0.1}) + 1;
  harness.define("f", sum);
  const Expr rounded = ir::round_to_float(sum);
  CHECK(harness.parse(vespa::print(rounded, [&](Expr node) { return node == sum ? "f" : ""; })) == rounded);
  CHECK(harness.run(rounded) == Cells{1.1F});
}

TEST_CASE("The facts about each value of a random expression hold for its cells") {
  std::int64_t bounded = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    Harness harness;
    const Expr root = random_expression(harness, seed);
    for (const Expr value : opt::schedule({&root, 1})) {
      const ir::Facts facts = ir::facts_of(value);
      if (!value.operands().empty() && facts.range.is_finite()) ++bounded;
      for (const double cell : harness.run(value)) {
        const bool is_in_range =
            std::isnan(cell) ? facts.range.maybe_nan : cell >= facts.range.low && cell <= facts.range.high;
        const bool holds = is_in_range && (!facts.are_floats || ir::is_float(cell)) &&
                           (!facts.are_whole || !(cell > std::floor(cell)));
        if (!holds) FAIL("seed " << seed << ": " << cell << " in " << vespa::print(value));
      }
    }
  }
  CHECK(bounded > 100);
}

TEST_CASE("Strides are found in a table that has them, and in no other") {
  // i % 2 * 5 + floor(i / 2), for five positions, around j * 100.
  std::vector<std::int64_t> table{7, 107, 12, 112, 8, 108, 13, 113, 9, 109};
  const auto strides = ir::strides_in(table, {5, 2});
  REQUIRE(strides);
  std::vector<std::int64_t> found;
  for (const auto& [axis, divisor, size, stride] : *strides)
    found.insert(found.end(), {axis, divisor, size, stride});
  CHECK(found == std::vector<std::int64_t>{0, 1, 2, 5, 0, 2, 3, 1, 1, 1, 2, 100});
  for (std::size_t wrong = 5; wrong < 8; ++wrong) {
    std::vector<std::int64_t> damaged = table;
    ++damaged[wrong];
    CHECK(!ir::strides_in(damaged, {5, 2}));
  }
}

TEST_CASE("Java gets none of the forms that only the content node gains from") {
  Optimized test;
  test.input("x", "T(k[512])")
      .input("ids", "tensor(n[2])", {3, 5})
      .weights("w", "T(k[512])")
      .weights("table", "T(i[900],j[64])");
  CHECK(test.of("reduce(tanh(x) * w, sum)", 2e-5, *vespa::java()).text() ==
        "reduce(tanh(attribute(x)) * w, sum, k)");
  // Java would go through the whole table for each slice.
  const std::string rows = "T(n[2],z[64])(table{i:(ids{n:(n)}),j:(z)})";
  CHECK(test.of(rows, 0, *vespa::java()).value().is(ir::Kind::Generate));
  CHECK(!test.of(rows, 0).value().is(ir::Kind::Generate));
}

}  // namespace
}  // namespace onnx2expr::testing
