#include <algorithm>
#include <cmath>

#include "differential/recipes.hpp"
#include "onnx/load/file.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

void floating(Draft& node) { node.operand(floating_types()); }
void numeric(Draft& node) { node.operand(numeric_types()); }
void numeric_pair(Draft& node) { node.broadcastable(node.operand(numeric_types()), true); }
void integer_pair(Draft& node) { node.broadcastable(node.operand(integer_types()), true); }

void variadic(Draft& node) {
  const Tensor x = node.operand(numeric_types());
  for (std::int64_t more = node.between(0, 3); more > 0; --more) node.broadcastable(x);
}

/// Integer division by 0 or of the lowest integer by -1 would stop the process, and the sign of a computed
/// zero is not promised, so the divisor is new.
template <bool kMayBeZero>
void division(Draft& node) {
  const Tensor x = node.operand(numeric_types());
  const Shape shape(x.shape().begin() + node.between(0, x.rank()), x.shape().end());
  const bool is_float = is_floating(x.element_type());
  const bool is_signed = Tensor::from_doubles(x.element_type(), {}, {-1}).at(0) < 0;
  std::vector<double> cells(cell_count(shape));
  for (double& cell : cells) {
    cell = is_float ? node.one_of({kMayBeZero ? 0.0 : 8.0, 0.5, 1.0, 3.0, -0.7, -2.0})
                    : node.one_of({1, 2, 3, 5, is_signed ? -2 : 4, is_signed ? -3 : 7});
  }
  node.given(Tensor::from_doubles(x.element_type(), shape, cells));
  if (node.op() == "Mod") node.integer("fmod", is_float ? 1 : node.between(0, 1));
}

void power(Draft& node) {
  const Tensor x = node.operand({Float, Float, Double, Int32, Int64});
  const Shape shape = node.chance(60) ? Shape{} : x.shape();
  if (is_floating(x.element_type()) && node.chance(50)) {
    node.given(Tensor::from_doubles(x.element_type(), {}, {node.one_of({0.5, 1.0, 2.0, 3.0, 0.0, 1.5})}));
  } else {
    node.ranged(node.opset() < 12 ? x.element_type() : node.one_of({Int32, Int64}), shape, 0, 3);
  }
}

/// ONNX leaves a float that is outside an integer type undefined.
ElementType cast_target(Draft& node, const Tensor& x) {
  if (!is_floating(x.element_type())) return node.one_of(all_types());
  const auto fits = [](double cell) { return std::abs(cell) < 128; };
  if (!std::ranges::all_of(x.to_doubles(), fits)) return node.one_of({Float, Double, Float16, Bool});
  return node.one_of({Float, Double, Float16, Bool, Int8, Int16, Int32, Int64});
}

void clip(Draft& node) {
  const Tensor x = node.operand(numeric_types());
  if (node.opset() < 11) {
    node.number("min", {-1, 0, 0.5});
    node.number("max", {0.5, 2, 6});
    return;
  }
  if (node.optional()) node.ranged(x.element_type(), {}, -2, 2);
  if (node.optional()) node.ranged(x.element_type(), {}, 1, 4);
}

void where(Draft& node) {
  const Tensor condition = node.operand({Bool});
  const Tensor pattern(node.one_of({Float, Float, Double, Int32, Int64, UInt8}), condition.shape());
  node.broadcastable(pattern);
  node.broadcastable(pattern, true);
}

void reduction(Draft& node, const Types& types) {
  const Tensor x = node.operand(types);
  node.flag("keepdims");
  if (x.rank() == 0 || node.chance(20)) return;
  node.integers_or_input("axes", node.op() == "ReduceSum" ? 13 : 18, node.some_axes(x.rank()));
}

void arg_extreme(Draft& node) {
  node.axis(node.operand(numeric_types(), 1).rank());
  node.flag("keepdims");
  if (node.opset() >= 12) node.flag("select_last_index");
}

void top_k(Draft& node) {
  const Tensor x = node.operand(numeric_types(), 1);
  const std::int64_t k = node.between(1, x.shape()[node.axis(x.rank())]);
  if (node.opset() < 10) {
    node.integer("k", k);
  } else {
    node.fixed(Integers{k});
  }
  if (node.opset() >= 11) node.flag("largest");
  node.outputs(2);
}

void cumulative_sum(Draft& node) {
  const int rank = node.operand(numeric_types(), 1).rank();
  node.fixed(int64_scalar(node.between(-rank, rank - 1)));
  node.flag("exclusive");
  node.flag("reverse");
}

void matmul(Draft& node) {
  const Tensor x = node.operand({Float, Float, Float, Float, Double, Int32, Int64, UInt32}, 1);
  Shape shape{x.shape().back()};
  if (node.chance(85)) shape.push_back(node.between(1, 6));
  for (int axis = x.rank() - 3; axis >= 0 && shape.size() > 1 && node.chance(60); --axis) {
    shape.insert(shape.begin(), node.chance(30) ? 1 : x.shape()[axis]);
  }
  node.like(x.element_type(), shape);
}

void gemm(Draft& node) {
  const Tensor a = node.operand(floating_types(), 2, 2);
  const bool is_transposed = node.flag("transA");
  const std::int64_t depth = a.shape()[is_transposed ? 0 : 1];
  const std::int64_t columns = node.between(1, 6);
  node.like(a.element_type(), node.flag("transB") ? Shape{columns, depth} : Shape{depth, columns});
  if (node.opset() < 11 || node.optional()) {
    node.broadcastable(Tensor(a.element_type(), {a.shape()[is_transposed ? 1 : 0], columns}));
  }
  node.number("alpha", {1, 0.5, -2});
  node.number("beta", {1, 0, 0.25});
  if (node.op() == "Gemm") return;
  const std::string activation = node.word(
      "activation", {"Relu", "Tanh", "Sigmoid", "LeakyRelu", "Elu", "Softplus", "HardSigmoid", "Selu"});
  if (activation == "LeakyRelu" || activation == "Elu" || activation == "HardSigmoid" ||
      activation == "Selu") {
    node.attribute("activation_alpha", "0.3");
  }
  if (activation == "HardSigmoid") node.attribute("activation_beta", "0.6");
  if (activation == "Selu") node.attribute("activation_gamma", "1.5");
}

void fused_matmul(Draft& node) {
  const auto stored = [&](Shape shape, std::string_view name) {
    if (node.flag(text("trans{}", name))) std::swap(shape[1], shape[2]);
    if (node.flag(text("transBatch{}", name))) std::swap(shape[0], shape[1]);
    node.like(Float, shape);
  };
  const Shape sizes = node.random_shape(4);
  stored({sizes[0], sizes[1], sizes[2]}, "A");
  stored({sizes[0], sizes[2], sizes[3]}, "B");
  node.number("alpha", {0.5, 3});
}

void einsum(Draft& node) {
  const Tensor x = node.operand({Float, Float, Double, Int32, Int64}, 1);
  const Shape sizes = [&] {
    Shape all = x.shape();
    all.push_back(node.between(1, 4));
    return all;
  }();
  const auto some_labels = [&](Shape& shape) {
    std::string labels;
    for (const std::int64_t label : node.permutation(std::ssize(sizes))) {
      if (node.chance(40)) continue;
      labels += static_cast<char>('a' + label);
      shape.push_back(sizes[label]);
    }
    return labels;
  };
  std::string equation = std::string("abcd").substr(0, x.rank());
  for (std::int64_t more = node.between(0, 2); more > 0; --more) {
    Shape shape;
    equation += "," + some_labels(shape);
    node.like(x.element_type(), shape);
  }
  Shape unused;
  if (node.chance(80)) equation += "->" + some_labels(unused);
  node.attribute("equation", text("\"{}\"", equation));
}

void add_cellwise_recipes(Recipes& recipes) {
  recipes.add("Abs Neg", kExact | kSpecials, numeric);
  recipes.add("Sign", kJumps | kExact, numeric);
  recipes.add("Floor Ceil Round IsNaN", kJumps | kExact | kSpecials, floating);
  recipes.add("Sin Cos Atan Asinh Tanh Erf", kSpecials, floating);
  recipes.add("Exp Sinh Cosh Log Sqrt Tan Asin Acos Acosh Atanh", kJumps | kSpecials, floating);
  recipes.add("Reciprocal", kJumps, [](Draft& node) { node.ranged(Float, node.random_shape(2), -2, 2); });
  recipes.add("IsInf", kJumps | kSpecials, [](Draft& node) {
    floating(node);
    node.flag("detect_negative");
    node.flag("detect_positive");
  });
  recipes.add("Add Sub", kExact | kSpecials, numeric_pair);
  recipes.add("Mul", kExact, numeric_pair);
  recipes.add("Mul", kJumps | kExact | kSpecials, numeric_pair);
  recipes.add("Div", kSmooth, division<false>);
  recipes.add("Div Mod", kJumps | kSpecials, division<true>);
  recipes.add("Pow", kJumps, power);
  recipes.add("Max Min Sum", kExact | kSpecials, variadic);
  recipes.add("Mean", kSpecials, variadic);
  recipes.add("Clip", kExact | kSpecials, clip);
  recipes.add("Equal Less Greater LessOrEqual GreaterOrEqual", kJumps | kSpecials, numeric_pair);
  recipes.add("And Or Xor", kExact, [](Draft& node) { node.broadcastable(node.operand({Bool}), true); });
  recipes.add("Not", kExact, [](Draft& node) { node.operand({Bool}); });
  recipes.add("Where", kExact | kSpecials, where);
  recipes.add("BitwiseAnd BitwiseOr BitwiseXor", kSpecials, integer_pair, 18);
  recipes.add("BitwiseNot", kSpecials, [](Draft& node) { node.operand(integer_types()); }, 18);
  recipes.add("BitShift", kSpecials, [](Draft& node) {
    const Tensor x = node.operand({UInt8, UInt32, UInt64});
    node.ranged(x.element_type(), x.shape(), 0, 7);
    node.word("direction", {"LEFT", "RIGHT"});
  });
  recipes.add("Cast", kJumps | kExact | kSpecials, [](Draft& node) {
    node.integer("to", load::data_type_of(cast_target(node, node.operand(all_types()))));
  });
  recipes.add(
      "CastLike", kJumps | kExact | kSpecials,
      [](Draft& node) { node.like(cast_target(node, node.operand(all_types())), {1}); }, 15);
}

}  // namespace

void add_math_recipes(Recipes& recipes) {
  add_cellwise_recipes(recipes);
  recipes.add("ReduceSum ReduceL1 ReduceSumSquare", kExact,
              [](Draft& node) { reduction(node, numeric_types()); });
  recipes.add("ReduceMax ReduceMin", kExact, [](Draft& node) { reduction(node, all_types()); });
  recipes.add("ReduceMean", kSmooth, [](Draft& node) { reduction(node, numeric_types()); });
  recipes.add("ReduceL2 ReduceLogSumExp", kSmooth, [](Draft& node) { reduction(node, floating_types()); });
  recipes.add("ReduceSum ReduceMean", kSpecials, [](Draft& node) { reduction(node, floating_types()); });
  recipes.add("ReduceProd", kJumps, [](Draft& node) {
    node.operand({Float, Double, Int32, Int64}, 1);
    node.integers_or_input("axes", 18, {0});
  });
  recipes.add("ReduceLogSum", kJumps, [](Draft& node) {
    node.ranged(Float, node.random_shape(3), 0.1, 3);
    node.integers_or_input("axes", 18, node.some_axes(3));
  });
  recipes.add("ArgMax ArgMin", kJumps, arg_extreme);
  recipes.add("TopK", kJumps | kExact, top_k);
  recipes.add("CumSum", kExact, cumulative_sum);
  recipes.add("MatMul", kExact | kNans, matmul);
  recipes.add("Gemm", kExact | kNans, gemm);
  recipes.add("com.microsoft.FusedGemm", kSmooth, gemm);
  recipes.add("com.microsoft.FusedMatMul", kExact, fused_matmul);
  recipes.add("Einsum", kExact, einsum, 12);
  recipes.add("Det", kJumps, [](Draft& node) {
    const std::int64_t order = node.between(1, 4);
    node.like(Float, node.chance(50) ? Shape{order, order} : Shape{2, order, order});
  });
}

}  // namespace onnx2expr::testing
