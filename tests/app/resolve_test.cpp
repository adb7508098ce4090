#include "app/resolve.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "app/shop.hpp"
#include "eval/evaluator.hpp"
#include "ir/walk.hpp"
#include "support/errors.hpp"

namespace onnx2expr::testing {
namespace {

using app::Leaf;
using ir::Expr;
using Pairs = std::vector<std::pair<std::string, std::string>>;

class Reading {
 public:
  explicit Reading(const ShopFolder& shop, const std::string& profile = "base", Phase phase = Phase::First)
      : application_(shop.path()),
        resolver_(pool_, {&application_, "item", application_.profile("item", profile), phase}) {}

  app::Resolver* operator->() { return &resolver_; }

  /// With each query input at its default.
  double value_of(Expr root) {
    const auto put_default = [&](Expr node) {
      return node.is(ir::Kind::Feature) ? resolver_.leaf(node)->default_value : node;
    };
    return eval::evaluate(ir::replace_leaves(root, &Expr::uses_features, put_default)).at(0);
  }

  std::string leaves_of(const std::string& expression) {
    const Expr root = resolver_.expression(expression);
    std::string names;
    for (const Leaf* leaf : resolver_.leaves({&root, 1})) names += text("[{}]", leaf->node.name());
    return names;
  }

 private:
  app::Application application_;
  ir::Pool pool_;
  app::Resolver resolver_;
};

TEST_CASE_METHOD(ShopFolder, "expressions have the values that they have after deployment") {
  Reading reading(*this);
  for (const auto& [expression, value] : expressions_with_values()) {
    CAPTURE(expression);
    CHECK(std::fabs(reading.value_of(reading->expression(expression)) - value) < 1e-6);
  }
}

TEST_CASE_METHOD(ShopFolder, "text that deployment would refuse or regroup is refused") {
  Reading reading(*this);
  for (const auto& [expression, value] : misread_expressions()) {
    CAPTURE(expression);
    check_error([&] { reading->expression(expression); }, ErrorKind::BadExpression, {"at line 1"});
  }
}

TEST_CASE_METHOD(ShopFolder, "the global phase has the container's functions and precedence") {
  Reading content_node(*this);
  Reading container(*this, "base", Phase::Global);
  CHECK(content_node.value_of(content_node->expression("query(n) * query(n) % 3")) == 1);
  CHECK(container.value_of(container->expression("query(n) * query(n) % 3")) == 10);
  CHECK(container.value_of(container->expression("abs(-$n) + sign($zero) + round($n / 4) + square($n)")) ==
        114);
}

TEST_CASE_METHOD(ShopFolder, "mapped work and features of the match have their types") {
  Reading reading(*this);
  for (const auto& [expression, type] : Pairs{
           {"unpack_bits(attribute(tokens), bfloat16)", "tensor<bfloat16>(b[8],dt{})"},
           {"reduce(query(sparse) * attribute(tokens), max, dt)", "tensor<float>(b[1])"},
           {"attribute(tokens){dt:first}", "tensor<int8>(b[1])"},
           {"(attribute(tokens){\"a b\"})[0]", "double"},
           {"rename(top(3, query(sparse)), dt, z)", "tensor<float>(z{})"},
           {"map_subspaces(attribute(tokens), f(row)(sum(row)))", "tensor<float>(dt{})"},
           {"filter_subspaces(attribute(tokens), f(row)(sum(row) > 0))", "tensor<int8>(b[1],dt{})"},
           {"tensor(k{},x[2]):{a: [1, query(n)], \"b\": [3, 4]}", "tensor(k{},x[2])"},
           {"tensor<float>(x[4])(query(sparse){dt:(x)})", "tensor<float>(x[4])"},
           {"tensorFromLabels(attribute(labels))", "tensor(labels{})"},
           {"tensorFromWeightedSet(attribute(tags), tag)", "tensor(tag{})"},
           {"closest(tokens)", "tensor<int8>(dt{})"},
           {"elementwise(bm25(title), chunk, float)", "tensor<float>(chunk{})"},
           {"random(x[2])", "tensor(x[2])"},
           {"random < 0.5", "double"},
           {"attribute(style)", "tensor<float>(d0[3])"},
       }) {
    CAPTURE(expression);
    CHECK(to_string(reading->expression(expression).type()) == type);
  }
}

TEST_CASE_METHOD(ShopFolder, "mapped constants and defaults have their values") {
  write("constants/rows.json", R"({"blocks": {"a b": [1, 2], "7": [3, 4]}})");
  write_profile("mine", R"(constants {
      constant(rows) tensor<float>(k{},x[2]): file:constants/rows.json
      constant(pairs) tensor(j{},k{}): {{j:p,k:"a b"}: -2, {j:q,k:other}: 5}
    }
    inputs { query(wanted) tensor(k{}): {"a b": 10, "7": 100} })");
  Reading reading(*this, "mine");
  CHECK(reading.value_of(reading->expression("sum(query(wanted) * constant(rows))")) == 730);
  CHECK(reading.value_of(reading->expression("sum(constant(pairs) * constant(rows))")) == -6);
}

TEST_CASE_METHOD(ShopFolder, "each leaf says what it reads") {
  Reading reading(*this);
  const Leaf& weight = *reading->leaf(reading->expression("attribute( tags, \"a b\" ).weight"));
  CHECK(weight.kind == Leaf::Kind::Attribute);
  CHECK(weight.key == "a b");
  CHECK(weight.output == Leaf::Output::Weight);
  CHECK(weight.field.collection() == app::Collection::WeightedSet);
  CHECK(reading->leaf(reading->expression("attribute(offers.cost, 1)"))->field.value_type() == "int");
  CHECK(reading->leaf(reading->expression("attribute(new).count"))->field.type == "array<double>");
  CHECK(!reading->leaf(reading->expression("query(other)"))->is_declared);
  CHECK(reading->expression("attribute(list)").is_number(0));

  CHECK(reading.leaves_of("log(1 + field(price)) * nativeRank(title, colour)") ==
        "[attribute(price)][nativeRank(title,colour)]");
  CHECK(reading.leaves_of("overlap + along(2 * query(sparse), dt)") == "[query(sparse)][attribute(tokens)]");
  CHECK(reading.leaves_of("sum(random(x[2])) + 1") == "[random(x[2])]");

  for (const char* expression :
       {"user", "sum(query(sparse))", "now - $n", "sum(tensorFromLabels(query(a), k))"})
    CHECK(!reading->expression(expression).uses_document());
  for (const char* expression :
       {"overlap", "random", "sum(random(x[2]))", "sum(tensorFromLabels(attribute(labels)))"})
    CHECK(reading->expression(expression).uses_document());
}

TEST_CASE_METHOD(ShopFolder, "a phase is its expression, and a later one reads the earlier") {
  write_profile("mine inherits base", R"(first-phase { expression: query(n) * query(n) % 3 }
    second-phase { expression: firstPhase + two }
    global-phase { expression: 10 * relevanceScore + firstPhase })");
  Reading global(*this, "mine", Phase::Global);
  CHECK(global.value_of(global->phase()) == 31);
  Reading second(*this, "mine", Phase::Second);
  second->define("two", second->expression("7"));
  CHECK(second.value_of(second->phase()) == 8);
  Reading plain(*this);
  CHECK(plain->phase().name() == "nativeRank");
}

TEST_CASE_METHOD(ShopFolder, "a fault in a function names its file and line, and only if it is used") {
  write_profile("mine inherits base", R"(function good() { expression: 1 }
    function bad() { expression: query(t) + rename(query(m), i, k) }
    function outer() { expression: bad }
    function loop(a) { expression: loop(a + 1) })");
  Reading reading(*this, "mine");
  check_error([&] { reading->expression("outer"); }, ErrorKind::BadExpression,
              {"schemas/item/mine.profile, line 3: function 'bad'", "differ in the size of k"});
  check_error([&] { reading->expression("loop(1)"); }, ErrorKind::BadExpression, {"line 5", "calls itself"});
  CHECK(reading->expression("good").is_number(1));
}

TEST_CASE_METHOD(ShopFolder, "long chains of functions are read, and calls that explode are refused") {
  std::string functions = "function c0() { expression: query(n) }\nfunction d0(a) { expression: a }\n";
  for (int link = 1; link <= 5000; ++link) {
    functions += text("function c{}() {{ expression: c{} + 1 }}\n", link, link - 1);
    if (link <= 100) functions += text("function r{}() {{ expression: r{} }}\n", link, (link % 100) + 1);
    if (link <= 60) functions += text("function d{}(a) {{ expression: d{}(a + a) }}\n", link, link - 1);
  }
  write_profile("mine inherits base", functions);
  Reading reading(*this, "mine");
  CHECK(reading.value_of(reading->expression("c5000")) == 5010);
  check_error([&] { reading->expression("r1"); }, ErrorKind::BadExpression, {"calls itself"});
  check_error([&] { reading->expression("d60(query(n))"); }, ErrorKind::Limit, {"expand to more than"});
}

}  // namespace
}  // namespace onnx2expr::testing
