#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "onnx/load/proto.hpp"
#include "support/models.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

Tensor matrix(double first) { return floats({3, 3}, {first, 2, 3, 4, 5, 6, 7, 8, 9}); }

/// Two layers with these node names, whose results are each read twice.
std::string two_layer_model(const std::string& first, const std::string& second) {
  const std::string source = "g (float[3] x) => (y) { [\"" + first +
                             "\"] a = MatMul(x, v) b = Sin(a) c = Mul(a, b) [\"" + second +
                             "\"] d = MatMul(c, w) e = Cos(d) y = Mul(d, e) }";
  return model_from_text(source, {{"v", matrix(0)}, {"w", matrix(1)}});
}

std::string two_layers(const std::string& first, const std::string& second) {
  return profile_text(two_layer_model(first, second));
}

TEST_CASE("A name has as much of its layer's path as tells it from the others") {
  CHECK_THAT(two_layers("/net/block.0/attention/MatMul", "/net/block.1/attention/MatMul"),
             ContainsSubstring("function model_block_0_attention_MatMul()") &&
                 ContainsSubstring("constant(model_block_1_attention_weights)"));
  CHECK_THAT(two_layers("sequential/dense/MatMul", "sequential/dense_1/MatMul"),
             ContainsSubstring("function model_dense_MatMul()") &&
                 ContainsSubstring("constant(model_dense_1_weights)"));
  CHECK_THAT(two_layers("/fc/MatMul", "/head/fc/MatMul"),
             ContainsSubstring("function model_fc_MatMul()") &&
                 ContainsSubstring("function model_head_fc_MatMul()"));
  CHECK_THAT(two_layers("node_matmul", "MatMul1"), ContainsSubstring("function model_matmul()") &&
                                                       ContainsSubstring("constant(model_MatMul1_weights)"));
}

TEST_CASE("Odd and long paths give distinct names") {
  CHECK_THAT(two_layers("/", "//"), ContainsSubstring("function model_t1()"));
  const std::string deep = std::string(100000, '/') + "fc/MatMul";
  CHECK_THAT(two_layers("a" + deep, "b" + deep), ContainsSubstring("function model_fc_MatMul()") &&
                                                     ContainsSubstring("function model_fc_MatMul_2()"));
}

TEST_CASE("A node without a path takes the layer of its parameters") {
  const std::string model = model_from_text(
      R"(g (float[3] x) => (y) {
           [node_MatMul_7] a = MatMul(x, val_6)
           [node_linear] b = Add(a, "net.tower.0.bias")
           c = Sin(b)
           y = Mul(b, c) })",
      {{"val_6", matrix(0)}, {"net.tower.0.bias", floats({3}, {1, 2, 3})}});
  CHECK_THAT(profile_text(model), ContainsSubstring("function model_tower_0_Add()") &&
                                      ContainsSubstring("constant(model_tower_0_weights)"));
}

TEST_CASE("A node takes its layer from the modules that PyTorch's newer exporter records") {
  const auto with_scopes = [](const std::string& first, const std::string& second) {
    onnx::ModelProto model;
    REQUIRE(model.ParseFromString(two_layer_model("node_matmul", "node_matmul_1")));
    for (const auto& [position, scopes] : {std::pair(0, first), std::pair(3, second)}) {
      auto* metadata = model.mutable_graph()->mutable_node(position)->mutable_metadata_props();
      metadata->Add()->set_key("namespace");
      metadata->rbegin()->set_value("['other', 'entry']");
      metadata->Add()->set_key("pkg.torch.onnx.name_scopes");
      metadata->rbegin()->set_value(scopes);
    }
    return profile_text(model.SerializeAsString());
  };
  CHECK_THAT(with_scopes("['', 'net', 'net.block.0', 'net.block.0.query', 'matmul']",
                         "['', 'net', 'net.block.1', 'net.block.1.query', 'matmul_1']"),
             ContainsSubstring("function model_block_0_query_MatMul()") &&
                 ContainsSubstring("constant(model_block_1_query_weights)"));
  // In the outermost module, in none, and with an entry that is no list.
  for (const char* scopes : {"['', 'matmul_1']", "['matmul_1']", "', '", ""}) {
    CHECK_THAT(
        with_scopes("['', 'head', 'matmul']", scopes),
        ContainsSubstring("function model_head_MatMul()") && ContainsSubstring("function model_matmul_1()"));
  }
}

TEST_CASE("An input's cells and a node's inner steps are named after them") {
  const std::string model = model_from_text(R"(g (float[1,40] price) => (y, z) {
      ["/pool/Softmax"] y = Softmax(price)
      z = Sin(price) })");
  CHECK_THAT(profile_text(model), ContainsSubstring("function model_price_cells()") &&
                                      ContainsSubstring("function model_pool_Softmax_part()"));
}

TEST_CASE("Weights keep their layer's name when a step before it is folded into them") {
  const std::string model = model_from_text(
      R"(g (float[1,3] x) => (y) <float two = {2}> {
           ["/scale/Mul"] a = Mul(x, two)
           ["/fc/Gemm"] y = Gemm(a, w, b) })",
      {{"w", matrix(0)}, {"b", floats({3}, {1, 2, 3})}});
  CHECK_THAT(profile_text(model), ContainsSubstring("constant(model_fc_weights)"));
}

}  // namespace
}  // namespace onnx2expr::testing
