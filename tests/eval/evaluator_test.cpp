#include "eval/evaluator.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <future>

#include "ir/build.hpp"
#include "ir/forest.hpp"
#include "ir/rounding.hpp"
#include "onnx2expr/tensor_functions.hpp"
#include "support/harness.hpp"
#include "vespa/parse.hpp"

namespace onnx2expr::testing {
namespace {

using namespace ir;
using Catch::Matchers::ContainsSubstring;
using eval::Evaluator;
using enum ElementType;

Cells wave(std::int64_t count) {
  Cells cells(count);
  for (std::int64_t at = 0; at < count; ++at)
    cells[at] = static_cast<float>(std::sin(static_cast<double>(at)));
  return cells;
}

/// A small network over a query `q` and a document `x`, both of shape [1,40].
Program network() {
  Program program;
  std::map<std::string, Expr> names;
  const Type row = parse_type("tensor<float>(d0[1],d1[40])");
  for (const std::string name : {"q", "x"}) {
    names[name] = program.pool->feature("attribute(" + name + ")", row);
    program.inputs.push_back({name, Float, {1, 40}, {names[name]}});
  }
  names["w"] = program.pool->constant(parse_type("tensor<float>(d1[40],j[50])"),
                                      Tensor::from_doubles(Float, {40, 50}, wave(2000)));
  const Expr hidden =
      vespa::parse(*program.pool, "tanh(reduce(x * w, sum, d1) + reduce(exp(q) * w, sum, d1))",
                   [&](const std::string& name) { return names[name]; });
  program.outputs = {{"hidden", Float, {1, 50}, hidden}};
  program.score = reduce(hidden, Aggregator::Sum, {"d0", "j"}) + 100;
  return program;
}

Tensor documents(std::int64_t count) { return Tensor::from_doubles(Float, {count, 40}, wave(count * 40)); }

TEST_CASE("results do not depend on the number of threads, or on who else shares the evaluator",
          "[threads]") {
  const std::vector inputs{documents(1), documents(3001)};
  const eval::Results expected = Evaluator(network()).run(inputs, 1);
  CHECK(expected.outputs[0].shape() == Shape{3001, 50});
  const Evaluator evaluator(network());
  std::vector<std::future<eval::Results>> runs;
  for (const int threads : {0, 1, 2, 3, 8}) {
    runs.push_back(std::async(std::launch::async, [&, threads] { return evaluator.run(inputs, threads); }));
  }
  for (auto& run : runs) {
    const eval::Results results = run.get();
    CHECK(results.outputs[0] == expected.outputs[0]);
    CHECK(results.scores == expected.scores);
  }
}

TEST_CASE("each document of a batch gets the score that it gets alone") {
  const Evaluator evaluator(network());
  const Tensor all = documents(300);
  Cells alone;
  for (std::int64_t at = 0; at < 300; ++at) {
    const Tensor one = Tensor::borrow(Float, {1, 40}, &all.cells<float>()[at * 40]);
    alone.push_back(evaluator.run(std::vector{documents(1), one}).scores.at(0));
  }
  for (const std::int64_t count : {0, 2, 6, 7, 25, 128, 129, 300}) {
    CAPTURE(count);
    const Cells expected(alone.begin(), alone.begin() + count);
    for (const Tensor& query : {documents(1), tile(documents(1), {count, 1})}) {
      const Tensor scores = evaluator.run(std::vector{query, documents(count)}).scores;
      CHECK(first_difference(scores.to_doubles(), expected, 1e-6) == "");
    }
  }
}

TEST_CASE("inputs and outputs convert between element types") {
  Program program;
  const Expr id = program.pool->feature("attribute(id)", {});
  const Expr word = program.pool->feature("attribute(word)", {});
  program.inputs = {{"id", Int64, {1}, {id}}, {"word", String, {}, {word}}};
  program.outputs = {
      {"next", Int64, {1}, id + 1},
      {"label", String, {}, binary(BinaryOp::Equal, word, program.pool->string("b")), {"no", "yes"}},
      {"nothing", Float, {0, 3}},
      {"fixed", Float16, {1}, program.pool->number(0.5)}};
  const Evaluator evaluator(program);
  for (const ElementType type : {Int64, UInt32, Double}) {
    const eval::Results results = evaluator.run(std::vector{
        Tensor::from_int64s(type, {2}, {16777216, 16777217}), Tensor::from_strings({2}, {"a", "b"})});
    CHECK(results.outputs[0] == Tensor::from_int64s(Int64, {2}, {16777217, 16777218}));
    CHECK(results.outputs[1] == Tensor::from_strings({2}, {"no", "yes"}));
    CHECK(results.outputs[2].shape() == Shape{0, 3});
    CHECK(results.outputs[3] == full({2}, 0.5, Float16));
    CHECK(results.scores.size() == 0);
  }
}

TEST_CASE("inputs that do not fit are refused") {
  const Evaluator evaluator(network());
  const auto run = [&](const std::vector<Tensor>& inputs, int threads = 0) {
    evaluator.run(inputs, threads);
  };
  CHECK_THROWS_WITH(run({documents(1)}), ContainsSubstring("has 2 inputs, but 1 were given"));
  CHECK_THROWS_WITH(run({documents(2), documents(3)}), ContainsSubstring("'x' holds 3 documents"));
  CHECK_THROWS_WITH(run({documents(1), zeros({2, 20})}), ContainsSubstring("'x' has shape [2,20]"));
  CHECK_THROWS_WITH(run({documents(1), zeros({1, 40}, String)}), ContainsSubstring("'x' holds strings"));
  CHECK_THROWS_WITH(run({documents(1), documents(1)}, -1), ContainsSubstring("threads is -1"));
  Pool pool;
  CHECK_THROWS_WITH(eval::evaluate(pool.feature("query(q)", {})), ContainsSubstring("value for query(q)"));
  CHECK_THROWS_WITH(
      eval::evaluate(vespa::parse(pool, "reduce(exp(tensor(a[99999])(a) * tensor(b[99999])(b)), sum)")),
      ContainsSubstring("the limit is"));
}

TEST_CASE("a forest runs on features of several forms, beside other terms") {
  Harness harness(140);
  const Expr x = harness.add_input("x", parse_type("tensor<float>(a[9])"), wave(9 * harness.documents()));
  const Expr q = harness.add_input("q", {}, {0.1});
  Pool& pool = harness.pool();
  std::vector<Expr> trees;
  for (int tree = 0; tree < 30; ++tree) {
    const Expr cell = peek(x, {{"a", pool.number(tree * 4 % 9)}});
    const std::vector features{cell, -cell, round_to_float(cell * 0.1 + tree), q};
    trees.push_back(if_else(condition_of({features[tree % 4], tree % 4 == 2 ? tree : 0.25}),
                            pool.number(tree), pool.number(-1)));
  }
  const Expr score = sum_of_trees(pool, trees) + peek(x, {{"a", pool.number(0)}});
  CHECK(first_difference(harness.run(score), harness.reference(score)) == "");
}

TEST_CASE("a scalar stays a double when a generate is the first to read it") {
  Harness harness;
  harness.add_input("x", parse_type("tensor<float>(a[2])"), {0.25, 0.5});
  harness.define("y", harness.parse("x * ((x{a:0} + 16777216) - 16777216)"));
  CHECK(harness.run(harness.parse("tensor<float>(b[2])(y{a:(b)})")) == Cells{0.0625, 0.125});
}

TEST_CASE("depth costs no stack") {
  constexpr int kDepth = 100'000;
  Harness harness;
  const Expr x = harness.add_input("x", parse_type("tensor(a[2])"), {0, 1});
  const Expr first = peek(x, {{"a", harness.pool().number(1)}});
  Expr tensor = x;
  Expr scalar = first;
  Expr list = x;
  for (int step = 0; step < kDepth; ++step) {
    tensor = tensor + 1;
    scalar = scalar + first;
    if (step % 5 == 0) list = concat(list, first, "a");
  }
  CHECK(harness.run(tensor) == Cells{kDepth, kDepth + 1});
  CHECK(harness.run(literal(x.type(), std::vector{scalar, scalar + 1})) == Cells{kDepth + 1, kDepth + 2});
  CHECK(harness.run(reduce(list, Aggregator::Sum, {"a"})) == Cells{1 + kDepth / 5.0});
}

TEST_CASE("a fill or a product too large to hold is never held") {
  Pool pool;
  const auto value = [&](const char* text) { return eval::evaluate(vespa::parse(pool, text)).at(0); };
  CHECK(value("(tensor(a[100000],b[100000])(2) + tensor(a[100000])(a)){a:5,b:7}") == 7);
  CHECK(value("reduce(tensor<float>(i[1100],k[1100])(i < k) * tensor<float>(j[1100],k[1100])(j > k), sum, "
              "k){i:3,j:9}") == 5);
}

}  // namespace
}  // namespace onnx2expr::testing
