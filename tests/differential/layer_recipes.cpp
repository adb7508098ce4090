#include <cmath>

#include "differential/recipes.hpp"
#include "support/raw_values.hpp"
#include "tensor/fail.hpp"

// Groups of nodes as exporters write them. They are what the optimizer looks for, and chance seldom draws
// them.
namespace onnx2expr::testing {
namespace {

std::int64_t last_size(Draft& node, int lowest_rank = 1) {
  return node.operand({Float}, lowest_rank, 3).shape().back();
}

/// Constant. Unless they are awkward, they are so small that a product is as large as its input.
void weights(Draft& node, const Shape& shape) {
  if (node.is_raw()) {
    const std::int64_t count = cell_count(shape);
    node.fixed(Tensor::from_doubles(Float, shape,
                                    shape.size() > 1
                                        ? awkward_weights(node.seed(), shape[0], count / shape[0])
                                        : awkward_constants(node.seed(), count)));
    return;
  }
  const double step = 0.002 / std::sqrt(static_cast<double>(shape.size() > 1 ? shape.front() : 1));
  std::vector<double> cells(cell_count(shape));
  for (double& cell : cells) cell = static_cast<double>(node.between(-999, 999)) * step;
  node.fixed(Tensor::from_doubles(Float, shape, cells));
}

void numbers(Draft& node, std::initializer_list<double> values) {
  for (const double value : values) node.fixed(Tensor::from_doubles(Float, {}, {value}));
}

/// One node. Axes became an input in opset 13 for ReduceSum, and else in 18.
std::string reduced(const Draft& node, std::string_view result, std::string_view op, std::string_view operand,
                    int axis, bool keeps = true) {
  const int keep = keeps ? 1 : 0;
  if (node.opset() < (op == "ReduceSum" ? 13 : 18)) {
    return text("{} = {} <axes = [{}], keepdims = {}> ({}) ", result, op, axis, keep, operand);
  }
  return text("{0}axes = Constant <value_ints = [{2}]> () {0} = {1} <keepdims = {3}> ({4}, {0}axes) ", result,
              op, axis, keep, operand);
}

const char* activation(Draft& node) {
  return node.one_of(
      {"Identity", "Identity", "Relu", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "Elu", "Softplus"});
}

void dense(Draft& node) {
  const std::int64_t depth = last_size(node);
  const std::int64_t width = node.chance(20) ? 1 : node.random_shape(1).front();
  weights(node, {depth, width});
  weights(node, {width});
  node.nodes(text("$p = MatMul($0, $1) $s = Add($p, $2) $y = {}($s)", activation(node)));
}

void projection(Draft& node) {
  const std::int64_t depth = last_size(node);
  weights(node, {depth, node.chance(30) ? 1 : node.random_shape(1).front()});
  node.nodes("$y = MatMul($0, $1)");
}

void activated(Draft& node) {
  const std::int64_t depth = last_size(node);
  weights(node, {depth, node.random_shape(1).front()});
  node.nodes(text("$a = {}($0) $y = MatMul($a, $1)",
                  node.one_of({"Sigmoid", "Sigmoid", "Elu", "Tanh", "Softmax <axis = -1> "})));
}

void rescaled(Draft& node) {
  last_size(node);
  numbers(node, {node.one_of({60.0, 3600.0, 0.37, 2.0})});
  node.nodes("$y = Div($0, $1)");
}

void pooled(Draft& node) {
  last_size(node, 3);
  node.nodes(reduced(node, "$y", node.one_of({"ReduceSum", "ReduceMean"}), "$0", 1, false));
}

void crossed(Draft& node) {
  const Shape shape = node.operand({Float}, 1, 3).shape();
  node.like(Float, shape);
  weights(node, {3 * shape.back(), node.random_shape(1).front()});
  node.nodes(text("$m = {}($0, $1) $c = Concat <axis = -1> ($0, $1, $m) $y = MatMul($c, $2)",
                  node.one_of({"Mul", "Sub"})));
}

void embedding(Draft& node) {
  const Shape table{node.between(2, 40), node.random_shape(1).front()};
  const auto rows = static_cast<double>(table.front());
  node.ranged(Int64, {1, node.between(1, 12)}, node.chance(20) ? -rows : 0, rows - 1);
  weights(node, table);
  const char* pooling = node.one_of({"", "ReduceSum", "ReduceMean", "ReduceMax"});
  node.nodes("$e = Gather($1, $0) " + (*pooling == '\0'
                                           ? text("$y = {}($e)", node.one_of({"Identity", "Flatten"}))
                                           : reduced(node, "$y", pooling, "$e", 1, false)));
}

void layer_norm(Draft& node) {
  const std::int64_t width = last_size(node);
  weights(node, {width});
  weights(node, {width});
  numbers(node, {2, 0.01});
  node.nodes(reduced(node, "$m", "ReduceMean", "$0", -1) + "$c = Sub($0, $m) $q = Pow($c, $3) " +
             reduced(node, "$v", "ReduceMean", "$q", -1) +
             "$e = Add($v, $4) $d = Sqrt($e) $n = Div($c, $d) $g = Mul($n, $1) $y = Add($g, $2)");
}

void gelu(Draft& node) {
  last_size(node);
  numbers(node, {1.4142135, 1, 0.5});
  node.nodes("$d = Div($0, $1) $e = Erf($d) $a = Add($e, $2) $m = Mul($0, $a) $y = Mul($m, $3)");
}

void unit_length(Draft& node) {
  last_size(node);
  numbers(node, {0.1});
  node.nodes(reduced(node, "$n", "ReduceL2", "$0", -1) + "$m = Max($n, $1) $y = Div($0, $m)");
}

/// The first cell is always kept.
void mask(Draft& node, std::int64_t size) {
  Integers cells = node.list(size, 0, 1);
  cells.front() = 1;
  node.given(Tensor::from_int64s(node.one_of({Bool, Int64, Float}), {size}, cells));
}

void masked(Draft& node) {
  mask(node, last_size(node));
  numbers(node, {node.one_of({-HUGE_VAL, -3.4028234e38, -1e9, -10000.0})});
  const std::string chosen = "$b = Cast <to = 9> ($1) $w = Where($b, $0, $2) ";
  node.nodes(chosen + (node.chance(70) ? "$y = Softmax <axis = -1> ($w)"
                                       : reduced(node, "$y", "ReduceMax", "$w", -1)));
}

void self_attention(Draft& node) {
  const Shape shape = node.operand({Float}, 3, 3).shape();
  const std::int64_t heads = node.between(1, 2);
  const std::int64_t width = heads * node.between(2, 8);
  for (int i = 0; i < 3; ++i) weights(node, {shape[2], width});
  node.fixed(Integers{0, 0, heads, -1});
  node.fixed(Integers{0, 0, -1});
  numbers(node, {4});
  const auto head = [](const char* name, int input, const char* order) {
    return text(
        "${0}p = MatMul($0, ${1}) ${0}r = Reshape(${0}p, $4) ${0} = Transpose <perm = [{2}]> (${0}r) ", name,
        input, order);
  };
  node.nodes(head("q", 1, "0,2,1,3") + head("k", 2, "0,2,3,1") + head("v", 3, "0,2,1,3") +
             "$s = MatMul($q, $k) $t = Div($s, $6) $a = Softmax <axis = 3> ($t) $o = MatMul($a, $v) "
             "$u = Transpose <perm = [0,2,1,3]> ($o) $y = Reshape($u, $5)");
}

void first_token(Draft& node) {
  node.operand({Float}, 3, 3);
  node.fixed(int64_scalar(node.one_of({0, -1})));
  node.nodes("$y = Gather <axis = 1> ($0, $1)");
}

void max_similarity(Draft& node) {
  const Shape shape = node.operand({Float}, 3, 3).shape();
  node.like(Float, {shape[0], node.between(1, 12), shape[2]});
  node.nodes("$t = Transpose <perm = [0,2,1]> ($1) $s = MatMul($0, $t) " +
             reduced(node, "$m", "ReduceMax", "$s", 2, false) + reduced(node, "$y", "ReduceSum", "$m", 1));
}

void text_convolution(Draft& node) {
  const Shape shape = node.operand({Float}, 3, 3).shape();
  weights(node, {node.random_shape(1).front(), shape[2], 3});
  node.nodes("$t = Transpose <perm = [0,2,1]> ($0) $c = Conv <pads = [1, 1]> ($t, $1) $r = Relu($c) " +
             reduced(node, "$y", "ReduceMax", "$r", 2, false));
}

}  // namespace

void add_layer_recipes(Recipes& recipes) {
  constexpr int kSince = 11;
  recipes.add("dense", kNans, dense, kSince);
  recipes.add("projection", kNans, projection, kSince);
  recipes.add("activated", kNans, activated, kSince);
  recipes.add("rescaled", kNans, rescaled, kSince);
  recipes.add("pooled", kNans, pooled, kSince);
  recipes.add("crossed", kNans, crossed, kSince);
  recipes.add("embedding", kSmooth, embedding, kSince);
  recipes.add("layer_norm", kNans, layer_norm, kSince);
  recipes.add("gelu", kSmooth, gelu, kSince);
  recipes.add("unit_length", kSmooth, unit_length, kSince);
  recipes.add("masked", kSmooth, masked, kSince);
  recipes.add("self_attention", kSmooth, self_attention, kSince);
  recipes.add("first_token", kExact | kSpecials, first_token, kSince);
  recipes.add("max_similarity", kExact, max_similarity, kSince);
  recipes.add("text_convolution", kSmooth, text_convolution, kSince);
}

}  // namespace onnx2expr::testing
