#include <algorithm>

#include "onnx/load/file.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/onnx_text.hpp"
#include "support/resource_cap.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using Names = std::vector<std::string>;

const std::string kLocalHeader = R"(<ir_version: 10, opset_import: ["": 18, "local": 1]> )";
const std::string kFunctionHeader = R"( <domain: "local", opset_import: ["": 13, "local": 1]> )";

load::Graph graph_of(const std::string& source, int opset = 18) {
  return load::load_bytes(model_from_text(source, {}, opset)).graph;
}

Names op_types(const load::Graph& graph) {
  Names names;
  for (const load::Node& node : graph.nodes) names.push_back(node.op_type);
  return names;
}

void check_refused(const std::string& source, std::initializer_list<std::string_view> parts,
                   ErrorKind kind = ErrorKind::BadModel) {
  const ResourceCap cap;
  check_error([&] { graph_of(source); }, kind, parts);
}

TEST_CASE("Nodes follow those that they read from, also through a subgraph") {
  CHECK(op_types(graph_of("g (float x) => (y) { y = Add(a, b) b = Neg(a) a = Relu(x) }")) ==
        Names{"Relu", "Neg", "Add"});
  CHECK(op_types(graph_of(R"(g (float x, bool c) => (y) {
      y = If(c) <then_branch = t () => (p) { p = Neg(late) }, else_branch = e () => (q) { q = Abs(x) }>
      late = Relu(x) })")) == Names{"Relu", "If"});
}

TEST_CASE("A long chain in reverse order needs no deep stack") {
  constexpr int kNodes = 100'000;
  load::Graph chain{.inputs = {{.name = "v0"}}, .outputs = {{.name = text("v{}", kNodes)}}};
  for (int node = kNodes; node > 0; --node) {
    chain.nodes.push_back(
        {.op_type = "Neg", .opset = 18, .inputs = {text("v{}", node - 1)}, .outputs = {text("v{}", node)}});
  }
  const ResourceCap cap;
  CHECK(load::load_bytes(load::serialize(chain)).graph.nodes.front().inputs == Names{"v0"});
}

TEST_CASE("Every node gets a name of its own") {
  const load::Graph graph = graph_of(
      "g (float x) => (y) { a = Neg(x) b = Neg(a) [Neg_1] c = Neg(b) [n] d = Neg(c) [n] y = Neg(d) }");
  Names names;
  for (const load::Node& node : graph.nodes) names.push_back(node.name);
  CHECK(names == Names{"Neg", "Neg_1", "Neg_1_1", "n", "n_1"});
}

TEST_CASE("Inputs keep their sizes and symbols, and one with an initializer is no input") {
  const load::Graph graph =
      graph_of("g (float[batch,3,?,-1] x, float w = {2.0}, seq(float) s) => (y) { y = Mul(x, w) }");
  REQUIRE(graph.inputs.size() == 2);
  const std::vector<load::DeclaredSize> shape =
      graph.inputs[0].shape.value_or(std::vector<load::DeclaredSize>());
  REQUIRE(shape.size() == 4);
  CHECK(shape[0].symbol == "batch");
  CHECK(shape[1].size == 3);
  CHECK((!shape[2].size && !shape[3].size));
  CHECK(graph.inputs[1].type_name == "sequence(float)");
}

TEST_CASE("Attributes get the defaults of the model's own opset") {
  const auto axis_at = [](int opset) {
    return std::get<std::int64_t>(
        graph_of("g (float[2,3] x) => (y) { y = Softmax(x) }", opset).nodes[0].attributes.at("axis"));
  };
  CHECK(axis_at(11) == 1);
  CHECK(axis_at(13) == -1);
  CHECK(axis_at(27) == -1);
  CHECK(axis_at(29) == -1);
  check_error([&] { axis_at(30); }, ErrorKind::Unsupported, {"opset 30", "newest known is 29"});
}

TEST_CASE("Local functions are inlined with their attributes, defaults and opsets") {
  const load::Graph graph = graph_of(kLocalHeader + R"(g (float x) => (y, same) {
      a, same = local.Leak <slope = 0.5> (x)
      y = local.Leak(a) })" + kFunctionHeader +
                                     "Leak <slope: float = 0.25> (v) => (out, v) { t = local.Twice(v) out = "
                                     "LeakyRelu <alpha: float = @slope> (t) }" +
                                     kFunctionHeader + "Twice (v) => (t) { t = Add(v, v) }");
  REQUIRE(op_types(graph) == Names{"Identity", "Add", "LeakyRelu", "Add", "LeakyRelu"});
  CHECK(graph.nodes[0].inputs == Names{"x"});
  CHECK(graph.nodes[0].outputs == Names{"same"});
  CHECK(graph.nodes[1].outputs != graph.nodes[3].outputs);
  CHECK(graph.nodes[3].inputs == Names{"a", "a"});
  CHECK(std::get<float>(graph.nodes[2].attributes.at("alpha")) == 0.5F);
  CHECK(std::get<float>(graph.nodes[4].attributes.at("alpha")) == 0.25F);
  CHECK(graph.nodes[4].opset == 13);
}

TEST_CASE("An operator's function body lines up with its node") {
  const load::ValueInfo x{.element_type = ElementType::Float, .shape = {{{.size = 4}}}};
  for (const std::string call : {"HardSwish(x)", "Gelu <approximate = \"tanh\"> (x)"}) {
    const load::Graph body =
        load::function_body(graph_of("g (float[4] x) => (y) { y = " + call + " }", 20).nodes[0], {x})
            .value_or(load::Graph());
    REQUIRE(body.outputs.size() == 1);
    CHECK(body.nodes.back().outputs == Names{body.outputs[0].name});
    CHECK(std::ranges::contains(op_types(body), call == "HardSwish(x)" ? "HardSigmoid" : "Tanh"));
  }
  CHECK(!load::function_body(graph_of("g (float[4] x) => (y) { y = Neg(x) }").nodes[0], {x}));
}

TEST_CASE("A broken graph is refused, with the node named") {
  check_refused("g (float x) => (y) { [p] y = Add(x, b) [q] b = Neg(y) }", {"cycle", "'p'", "'q'"});
  check_refused("g (float x) => (y) { [p] y = Add(x, y) }", {"cycle", "'p'"});
  check_refused("g (float x) => (y) { [p] y = Add(x, ghost) }", {"node 'p' reads 'ghost'"});
  check_refused("g (float x) => (ghost) { y = Neg(x) }", {"an output reads 'ghost'"});
  check_refused("g (float x) => (y) { [p] y = Neg(x) [q] y = Abs(x) }", {"'y'", "node 'p'", "node 'q'"});
  check_refused("g (float x) => (x) { [p] x = Constant <value_float = 1.0> () }", {"'x'", "an input"});
  check_refused("g (float x) => () { y = Neg(x) }", {"no outputs"});
  check_refused("g (float x) => (y) { [p] y = Softmax <axis = 1.5> (x) }",
                {"node 'p' (Softmax)", "'axis' must have type INT, but has type FLOAT"});
  check_refused("g (float x) => (y) { y = Softmax <axes = 1> (x) }", {"no attribute 'axes'"});
  check_refused("g (float x) => (y) { y = Concat(x, x) }", {"needs the attribute 'axis'"});
  check_refused("g (float x) => (y) { y = Add(x) }", {"at least 2 inputs, but has 1"});
  check_refused("g (float x) => (y) { y = Add(x, \"\") }", {"'B' is required"});
  check_refused("g (float x) => (y) { y = other.Op(x) }", {"no opset", "'other'"});
}

TEST_CASE("Functions that recurse, nest too deep or grow without bound are refused") {
  const std::string main = kLocalHeader + "g (float x) => (y) { y = local.F0(x) }";
  check_refused(main + kFunctionHeader + "F0 (v) => (t) { t = local.F1(v) }" + kFunctionHeader +
                    "F1 (v) => (t) { t = local.F0(v) }",
                {"'F0' calls itself"});
  const auto tower = [&](int height, std::string_view body) {
    std::string source = main;
    for (int level = 0; level < height; ++level) {
      source += kFunctionHeader + text("F{} (v) => (t) {{ {} t = local.F{}(u) }}", level,
                                       body.empty() ? text("u = local.F{}(v)", level + 1) : body, level + 1);
    }
    return source + kFunctionHeader + text("F{} (v) => (t) {{ t = Neg(v) }}", height);
  };
  check_refused(tower(60, ""), {"more than 1000000 nodes"}, ErrorKind::Limit);
  check_refused(tower(1000, "u = Neg(v)"), {"more than 100 deep"}, ErrorKind::Limit);
}

TEST_CASE("Subgraphs that nest too deep for Protocol Buffers are told as a limit") {
  const auto nested = [](int depth) {
    load::Graph graph{
        .outputs = {{.name = "x", .element_type = ElementType::Bool, .shape = {{{.size = 1}}}}}};
    for (int level = 0; level < depth; ++level) {
      load::Node node{.op_type = "SequenceMap", .opset = 18, .inputs = {"x"}, .outputs = {"y"}};
      node.attributes["body"] = std::make_shared<const load::Graph>(graph);
      graph = {.outputs = {{.name = "y"}}, .nodes = {node}};
    }
    graph.inputs = {{.name = "x"}};
    return load::serialize(graph);
  };
  CHECK(load::load_bytes(nested(31)).graph.nodes.size() == 1);
  for (const int depth : {32, 200}) {
    check_error([&] { load::load_bytes(nested(depth)); }, ErrorKind::Limit, {"nest more than 31 deep"});
  }
}

TEST_CASE("A file that is no model is told for what it is") {
  const ResourceCap cap;
  const TemporaryFolder folder;
  const std::string path = folder / "m.onnx";
  const std::map<std::string, std::string_view> files{
      {"", "it is empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "git lfs pull"},
      {std::string("PK\3\4\0\0\b\b", 8), "PyTorch"},
      {std::string("\x80\4\x95\x10\0\0\0", 7), "pickle"},
      {"<!DOCTYPE html><html>", "web page"},
      {R"({"learner": {}})", "JSON"},
  };
  for (const auto& [contents, explanation] : files) {
    write_file(path, contents);
    check_error([&] { load::load_file(path); }, ErrorKind::BadModel,
                {path, "expected an ONNX model", explanation});
  }
  check_error([&] { load::load_file(folder / "gone.onnx"); }, ErrorKind::Io, {"gone.onnx", "No such file"});
  check_error([&] { load::load_file(folder.path()); }, ErrorKind::Io, {"directory"});
}

TEST_CASE("A model that is cut short at any byte is refused") {
  const ResourceCap cap;
  const std::string model = model_from_text(
      R"(<ir_version: 10, opset_import: ["": 18]> g (float[2] x) => (y) <float[2] w = {1, 2}> { y = Mul(x, w) })");
  for (std::size_t size = 0; size < model.size(); ++size) {
    CAPTURE(size);
    check_error([&] { load::load_bytes(model.substr(0, size)); }, ErrorKind::BadModel, {"export it again"});
  }
}

}  // namespace
}  // namespace onnx2expr::testing
