#include <algorithm>

#include "graph/lowering.hpp"
#include "ir/walk.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/graph/context.hpp"
#include "onnx/graph/registry.hpp"

namespace onnx2expr::testing {
namespace {

std::int64_t constant_cells(const ir::Program& program) {
  std::int64_t cells = 0;
  for (const ir::Expr node : ir::postorder({&program.outputs[0].value, 1})) {
    if (node.is(ir::Kind::Constant) || node.is(ir::Kind::Literal)) cells += node.type().cell_count();
  }
  return cells;
}

TEST_CASE("an unsupported operator on a dead branch is no error") {
  const Tensors inputs{{"x", floats({2}, {1, -2})}};
  check_outputs(model_from_text("g (float[2] x) => (y) { dead = RandomUniformLike(x) y = Neg(x) }"), inputs,
                {floats({2}, {-1, 2})});
  check_outputs(model_from_text(R"(g (float[2] x) => (y) <bool c = {1}> {
      noise = RandomUniformLike(x)
      y = If(c) <then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { b = Add(x, noise) }> })"),
                inputs, {floats({2}, {-1, 2})});
}

TEST_CASE("a shape needs no cells") {
  const auto shape_of = [](std::string_view node) {
    return model_from_text(
        text("g (float[2,5] x) => (y) <int64[2] r = {{100000, 10000}}> {{ big = {} y = Shape(big) }}", node));
  };
  const Tensor x = floats({2, 5}, std::vector<double>(10, 1));
  check_outputs(shape_of("Tile(x, r)"), {{"x", x}}, {int64s({2}, {200000, 50000})});
  check_outputs(shape_of("ConstantOfShape(r)"), {{"x", x}}, {int64s({2}, {100000, 10000})});
  check_outputs(
      model_from_text(
          "g () => (y) <float[1,2] c = {1, 2}, int64[2] r = {100000, 50000}> { t = Tile(c, r) y = Size(t) }"),
      {}, {int64s({}, {10'000'000'000})});
}

TEST_CASE("a node is lowered once, however many use it") {
  graph::Registry registry;
  registry.add("Neg", [](graph::Context& op) {
    op.build().note(text("with {} expressions before it", op.build().pool().size()));
    return -op.input(0);
  });
  registry.add("Add", [](graph::Context& op) { return op.input(0) + op.input(1); });
  const load::Model model = load::load_bytes(
      model_from_text("g (float[2] x) => (y, n) { n = Neg(x) a = Add(n, n) unused = Neg(a) y = Add(a, n) }"));
  CHECK(graph::lower(model, {}, registry).notes.size() == 1);
}

TEST_CASE("a fill or a repeat never becomes a constant") {
  CHECK(constant_cells(lowered("g (float[300,400] x) => (y) { s = Shape(x) z = ConstantOfShape<value = "
                               "float[1] {2}>(s) y = Add(x, z) }")
                           .program) == 0);
  CHECK(constant_cells(lowered("g (float[2] x) => (y) <int64[1] s = {3}> { z = ConstantOfShape(s) y = "
                               "Concat<axis = 0>(x, z) }")
                           .program) == 0);
  const std::string uniform =
      model_from_text("g (float[500,500] x, float[500,500] c) => (y) { y = Add(x, c) }",
                      {{"c", floats({500, 500}, std::vector<double>(250'000, 0.5))}});
  CHECK(constant_cells(ops::lower(load::load_bytes(uniform), {})) == 0);
  CHECK(profile_text(uniform).size() < 1000);

  const std::string tiled =
      model_from_text(R"(g (float x) => (y) <float[1,4] c = {1, 2, 3, 4}, int64[2] r = {10000, 1000}> {
      t = Tile(c, r) a = Add(t, x) y = ReduceSum<keepdims = 0>(a) })");
  CHECK(constant_cells(ops::lower(load::load_bytes(tiled), {})) == 4);
  CHECK(profile_text(tiled).size() < 1500);
}

TEST_CASE("depth takes no call stack") {
  constexpr int kDepth = 20'000;
  load::Model model = load::load_bytes(model_from_text(R"(g (float[2] v0, bool c) => (v1) {
      v1 = If(c) <then_branch = t () => (a) { a = Neg(v0) }, else_branch = e () => (b) { b = Abs(v0) }> })"));
  const load::Node first = model.graph.nodes[0];
  for (int level = 1; level < kDepth; ++level) {
    load::Node& node = model.graph.nodes.emplace_back(first);
    node.outputs = {text("v{}", level + 1)};
    for (auto& [name, attribute] : node.attributes) {
      load::Graph branch = *std::get<std::shared_ptr<const load::Graph>>(attribute);
      branch.nodes[0].inputs = {text("v{}", level)};
      branch.captures = {{text("v{}", level), "its node"}};
      attribute = std::make_shared<const load::Graph>(branch);
    }
  }
  model.graph.outputs[0].name = text("v{}", kDepth);
  CHECK(ops::lower(model, {}).functions.size() == std::size_t{3} * kDepth);
}

TEST_CASE("one error lists every obstacle, and nothing that follows from one") {
  const std::string message = refused(R"(g (float[2] x, int64[1] s) => (y) {
      [noise] a = RandomUniformLike(x)
      [after] b = Relu(a)
      [coin] c = Bernoulli(b)
      [fold] d = Reshape(x, s)
      [sum] y = Add(c, d) })");
  CHECK_THAT(message, ContainsSubstring("3 things") &&
                          ContainsSubstring("node 'noise' (RandomUniformLike): it draws random") &&
                          ContainsSubstring("node 'coin' (Bernoulli)") &&
                          ContainsSubstring("node 'fold' (Reshape): its input 's'") &&
                          ContainsSubstring("--pin 's=") && !ContainsSubstring("'after'") &&
                          !ContainsSubstring("'sum'"));
  CHECK_THAT(refused(R"(g (float[2] x, bool c) => (y) {
      y = If(c) <then_branch = t () => (a) { a = Bernoulli(x) }, else_branch = e () => (b) { b = RandomNormalLike(x) }> })"),
             ContainsSubstring("Bernoulli") && ContainsSubstring("RandomNormalLike"));
}

TEST_CASE("each node's output is a function that knows its node") {
  const ir::Program program =
      lowered("g (float[2] x) => (y) { [first] h = Neg(x) [copy] i = Identity(h) [second] y = Exp(i) }")
          .program;
  REQUIRE(program.functions.size() == 2);
  CHECK(program.functions[0].name_hint == "h");
  CHECK(program.origins.at(program.functions[0].value.id()) == std::vector<std::string>{"first", "copy"});
  CHECK(program.functions[1].value == program.outputs[0].value);
}

TEST_CASE("a model past a limit is refused") {
  CHECK_THAT(refused(R"(g (float[2] x) => (y) <int64[1] n = {1000000000}> {
      s = ConstantOfShape<value = int64[1] {1}>(n) y = Reshape(x, s) })"),
             ContainsSubstring("limit"));
  CHECK_THAT(refused("g (float[2,5] x) => (y) <int64[2] r = {100000, 10000}> { [big] y = Tile(x, r) }"),
             ContainsSubstring("'big'") && ContainsSubstring("limit"));
  CHECK_THAT(refused("g (float[2] x) => (y) <int64[1] r = {9223372036854775807}> { y = Tile(x, r) }"),
             ContainsSubstring("Tile"));
  CHECK_THAT(refused(R"(g (float[2] x) => (y) <int64 n = {1000000000}> {
      y = Loop(n, "", x) <body = b (i, c, v) => (d, w) { d = Identity(c) w = Neg(v) }> })"),
             ContainsSubstring("limit"));
}

}  // namespace
}  // namespace onnx2expr::testing
