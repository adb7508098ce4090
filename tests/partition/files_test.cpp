// What a cut-out file holds.
#include <algorithm>
#include <catch2/generators/catch_generators.hpp>

#include "onnx/load/file.hpp"
#include "onnx/load/graph_draft.hpp"
#include "partition/models.hpp"

namespace onnx2expr::testing {
namespace {

load::Graph only_part(const Program& program) {
  REQUIRE(program.profile().parts.size() == 1);
  return load::load_bytes(*program.profile().parts[0].bytes).graph;
}

/// Both of Vespa's wrappers take these.
void check_ports(const load::Graph& graph) {
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const load::ValueInfo& port : *ports) {
      CAPTURE(port.name);
      CHECK((port.element_type == ElementType::Float || port.element_type == ElementType::Double));
      CHECK(!port.shape.value().empty());
      CHECK(std::ranges::all_of(port.shape.value(),
                                [](const load::DeclaredSize& axis) { return axis.size.has_value(); }));
    }
  }
}

TEST_CASE("A part has frozen shapes, no dead output and an opset that Vespa knows") {
  const std::string model =
      model_from_text(R"(g (float[batch,8,24,side] image) => (y, unused) {
    a = Conv(image, w1) b = Conv(a, w2) y = ReduceMean(b) unused = Sqrt(image) })",
                      {{"w1", weights({32, 8, 3, 3})}, {"w2", weights({16, 32, 3, 3})}}, 25);
  const Program program =
      compile_with_parts(model, {.model = {.dims = {{"batch", 1}, {"side", 20}}, .score = "y"}});
  const auto ranks = [](const Explanation::Function& function) {
    return function.is_scored && std::ranges::contains(function.instructions, "onnx()");
  };
  CHECK(std::ranges::count_if(program.explain().functions, ranks) == 1);
  const load::Graph graph = load::load_bytes(*program.profile().parts.at(0).bytes).graph;
  check_ports(graph);
  CHECK(graph.outputs.size() == 1);
  CHECK(!load::any_node(graph,
                        [](const load::Node& node) { return node.opset > 23 || node.op_type == "Sqrt"; }));
}

TEST_CASE("Integers, bools and scalars cross the wrapper as tensors of floats or doubles") {
  const Program program = compile_bytes(model_from_text(R"(g (int32[2] ids, bool flag) => (y) {
    hashed = com.microsoft.MurmurHash3 <positive = 0> (ids) y = Where(flag, hashed, ids) })"));
  check_ports(only_part(program));
  const Tensors inputs{{"ids", Tensor::from_int64s(ElementType::Int32, {2}, {3, (1 << 24) + 1})},
                       {"flag", Tensor::from_int64s(ElementType::Bool, {}, {1})}};
  // A hash is an integer that no float holds.
  const std::string hash =
      model_from_text("g (int32[2] ids) => (y) { y = com.microsoft.MurmurHash3 <positive = 0> (ids) }");
  check_close(program.evaluate(inputs).outputs[0], run_onnx_runtime(hash, inputs)[0]);
}

TEST_CASE("An index that is out of range reads zeros in a part, as it does in an expression") {
  const int opset = GENERATE(9, 17);
  const std::string table = GENERATE("table", "computed");
  const std::string model = model_from_text(
      text(
          R"(g (float[4,1,2] x, int32[6] ids) => (y) {{ computed = Add(table, x) rows = Gather <axis = -1> ({}, ids)
           a = Reshape(rows, shape) b = Conv(a, w1) c = Conv(b, w2) y = ReduceMean(c) }})",
          table),
      {{"table", weights({4, 384, 2}, 1)},
       {"shape", int64s({4}, {1, 16, 24, 24})},
       {"w1", weights({32, 16, 3, 3})},
       {"w2", weights({16, 32, 3, 3})}},
      opset);
  const Program program = compile_with_parts(model);
  CHECK(load::any_node(only_part(program), [](const load::Node& node) { return node.op_type == "Gather"; }));
  const NamedTensors inputs{
      {"x", weights({4, 1, 2})},
      {"ids", Tensor::from_int64s(ElementType::Int32, {2, 6},
                                  {-4, -3, -2, -1, 0, 1, 2, 3, 1 << 30, -(1 << 30), 0, 1})}};
  check_close(program.evaluate(inputs).scores,
              compile_bytes(model, {.model = {.onnx = OnnxUse::Never}}).evaluate(inputs).scores);
}

TEST_CASE("A part computes a float16 model in floats") {
  const Program program = compile_with_parts(model_from_text(
      R"(g (float[1,8,24,24] image) => (y) { h = Cast <to = 10> (image) a = Conv(h, w1) b = Conv(a, w2)
         c = Cast <to = 1> (b) y = ReduceMax(c) })",
      {{"w1", weights({32, 8, 3, 3}, 0.1, ElementType::Float16)},
       {"w2", weights({16, 32, 3, 3}, 0.1, ElementType::Float16)}}));
  const load::Graph graph = only_part(program);
  check_ports(graph);
  for (const auto& [name, value] : graph.initializers)
    CHECK(std::get<Tensor>(value).element_type() != ElementType::Float16);
  CHECK(!load::any_node(graph,
                        [](const load::Node& node) { return node.attribute<std::int64_t>("to") == 10; }));
}

TEST_CASE("A product of bytes in a part has a form that no processor saturates") {
  constexpr std::int64_t kSize = 256;
  const auto filled = [](ElementType type, const Shape& shape, double value) {
    return Tensor::from_doubles(type, shape, std::vector(static_cast<std::size_t>(cell_count(shape)), value));
  };
  const Program program = compile_with_parts(model_from_text(
      "g (uint8[64,256] x) => (y) { p = MatMulInteger(x, w) f = Cast <to = 1> (p) y = ReduceMax(f) }",
      {{"w", weights({kSize, kSize}, 127, ElementType::Int8)}}));
  const load::Graph graph = only_part(program);
  const auto choice = std::ranges::find(graph.nodes, "If", &load::Node::op_type);
  REQUIRE(choice != graph.nodes.end());

  const NamedTensors largest{{"x", filled(ElementType::UInt8, {64, kSize}, 255)}};
  const std::vector<double> cells = weights({kSize, kSize}, 127, ElementType::Int8).to_doubles();
  std::vector<double> sums(kSize);
  for (std::size_t cell = 0; cell < cells.size(); ++cell) sums[cell % kSize] += 255 * cells[cell];
  CHECK(program.evaluate(largest).scores.at(0) == std::ranges::max(sums));

  load::Graph unsigned_only = graph;
  load::Node& forced = unsigned_only.nodes[choice - graph.nodes.begin()];
  forced.inputs = {"never"};
  unsigned_only.initializers["never"] = filled(ElementType::Bool, {}, 0);
  CHECK(run_onnx_runtime(load::serialize(unsigned_only),
                         {{graph.inputs[0].name, filled(ElementType::Float, {64, kSize}, 255)}})[0]
            .at(0) == std::ranges::max(sums));
}

TEST_CASE("In the global phase a part has one output, since Java runs it anew for each") {
  const Phase phase = GENERATE(Phase::Second, Phase::Global);
  const Program program = compile_bytes(model_from_text(R"(g (float[1,1] x, float[2,2] z) => (y) {
    a = com.microsoft.Inverse(x) b = com.microsoft.Inverse(z) s = Mul(a, b) y = ReduceMax(s) })"),
                                        {.profile = {.name = "m", .phase = phase}, .verify = false});
  CHECK(only_part(program).outputs.size() == (phase == Phase::Global ? 1 : 2));
  CHECK(program.evaluate(NamedTensors{{"x", floats({1, 1}, {2})}, {"z", floats({2, 2}, {4, 0, 0, 8})}})
            .scores.at(0) == 0.125);
}

}  // namespace
}  // namespace onnx2expr::testing
