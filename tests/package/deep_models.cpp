#include "package/deep_models.hpp"

#include <cmath>
#include <random>

#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

constexpr std::int64_t kWidth = 16;

class Weights {
 public:
  /// Adds cells within `spread` of `centre`, and gives their name.
  std::string add(const Shape& shape, double spread, double centre = 0) {
    std::vector<double> cells(static_cast<std::size_t>(cell_count(shape)));
    for (double& cell : cells) cell = centre + spread * (static_cast<double>(random_()) / 0x1p31 - 1);
    std::string name = text("w{}", tensors.size());
    tensors[name] = floats(shape, cells);
    return name;
  }

  std::string linear(const std::string& output, const std::string& input, std::int64_t from,
                     std::int64_t to) {
    const std::string matrix = add({from, to}, std::sqrt(3.0 / static_cast<double>(from)));
    return text("{0}_raw = MatMul({1}, {2})\n{0} = Add({0}_raw, {3})\n", output, input, matrix,
                add({to}, 0.1));
  }

  std::string layer_norm(const std::string& output, const std::string& input) {
    const std::string scale = add({kWidth}, 0.1, 1);
    return text("{} = LayerNormalization({}, {}, {})\n", output, input, scale, add({kWidth}, 0.1));
  }

  Tensors tensors;

 private:
  std::mt19937 random_{1};
};

/// From h{n} to h{n + 1}. `@` stands for the layer's number.
std::string encoder_layer(int layer, Weights& weights) {
  std::string nodes;
  for (const char* role : {"q", "k", "v"}) {
    nodes += weights.linear(text("{}@", role), "h@", kWidth, kWidth);
    nodes += text("{0}@_split = Reshape({0}@, heads)\n", role);
  }
  nodes += R"(
    q@_heads = Transpose<perm = [0, 2, 1, 3]>(q@_split)
    k@_heads = Transpose<perm = [0, 2, 3, 1]>(k@_split)
    v@_heads = Transpose<perm = [0, 2, 1, 3]>(v@_split)
    logits@ = MatMul(q@_heads, k@_heads)
    scaled@ = Mul(logits@, half)
    masked@ = Add(scaled@, mask)
    attention@ = Softmax(masked@)
    context@ = MatMul(attention@, v@_heads)
    tokens@ = Transpose<perm = [0, 2, 1, 3]>(context@)
    merged@ = Reshape(tokens@, flat)
  )";
  nodes += weights.linear("projected@", "merged@", kWidth, kWidth) + "residual@ = Add(projected@, h@)\n";
  nodes += weights.layer_norm("normed@", "residual@");
  nodes += weights.linear("up@", "normed@", kWidth, 2 * kWidth);
  nodes += R"(
    shrunk@ = Div(up@, root_two)
    erf@ = Erf(shrunk@)
    shifted@ = Add(erf@, one)
    gated@ = Mul(up@, shifted@)
    gelu@ = Mul(gated@, half)
  )";
  nodes += weights.linear("down@", "gelu@", 2 * kWidth, kWidth) + "sum@ = Add(down@, normed@)\n";
  nodes += weights.layer_norm(text("h{}", layer + 1), "sum@");

  std::string numbered;
  for (const char letter : nodes) numbered += letter == '@' ? std::to_string(layer) : std::string(1, letter);
  return numbered;
}

}  // namespace

std::string deep_mlp(int layers) {
  Weights weights;
  std::string nodes = "h0 = Identity(x)\n";
  for (int layer = 0; layer < layers; ++layer) {
    const std::string matrix = weights.add({kWidth, kWidth}, std::sqrt(6.0 / kWidth));
    nodes += text("g{0} = Gemm<transB = 1>(h{0}, {1}, {2})\nh{3} = Relu(g{0})\n", layer, matrix,
                  weights.add({kWidth}, 0.1), layer + 1);
  }
  nodes += weights.linear("y", text("h{}", layers), kWidth, 1);
  return model_from_text(text("mlp (float[1,{}] x) => (y) {{ {} }}", kWidth, nodes), weights.tensors);
}

std::string deep_transformer(int layers) {
  Weights weights;
  std::string nodes = "h0 = Identity(x)\n";
  for (int layer = 0; layer < layers; ++layer) nodes += encoder_layer(layer, weights);
  nodes += text("first = Gather<axis = 1>(h{}, zero)\n", layers) + weights.linear("y", "first", kWidth, 1);
  return model_from_text(text(R"(encoder (float[1,6,{0}] x, float[1,1,1,6] mask) => (y)
      <int64[4] heads = {{1, 6, 4, -1}}, int64[3] flat = {{1, 6, {0}}}, int64 zero = {{0}},
       float half = {{0.5}}, float one = {{1}}, float root_two = {{1.4142135}}> {{ {1} }})",
                              kWidth, nodes),
                         weights.tensors);
}

}  // namespace onnx2expr::testing
