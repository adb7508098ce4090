#include "onnx/ops/family.hpp"
#include "onnx/ops/nn/activations.hpp"

namespace onnx2expr::ops {
namespace {

Value lower_gemm(Context& op) {
  const auto matrix = [&](int position, std::string_view name) {
    const bool has_any_rank = position == 0 && op.node().domain.empty() && op.opset() >= 29;
    const Value x =
        has_any_rank ? expect_rank_from(op.input(0), name, 1) : expect_rank(op.input(position), name, 2);
    return op.flag(text("trans{}", name)) && x.rank() > 1 ? swap_axes(x, -2, -1) : x;
  };
  const auto scaled = [&](const Value& x, std::string_view name) {
    const double factor = op.number(name, 1);
    if (factor == 1) return x;
    return (is_floating(x.type()) ? x : cast(x, ElementType::Double)) * factor;
  };
  const Value product = scaled(matmul(matrix(0, "A"), matrix(1, "B")), "alpha");
  const bool adds = op.has_input(2) && op.number("beta", 1) != 0;
  const Value y =
      adds ? expect_shape(product + scaled(op.input(2), "beta"), "A * B + C", product.shape()) : product;
  return y.type() == op.input(0).type() ? y : cast(y, op.input(0).type());
}

Value lower_fused_gemm(Context& op) {
  return activation_named(op.string("activation")).with_attributes(op, "activation_")(lower_gemm(op));
}

Value fused_operand(const Context& op, int position, std::string_view name) {
  Value x = op.input(position);
  if (op.flag(text("transBatch{}", name))) x = move_axis(expect_rank_from(x, name, 3), 0, -2);
  return op.flag(text("trans{}", name)) && x.rank() > 1 ? swap_axes(x, -2, -1) : x;
}

Value lower_fused_matmul(Context& op) {
  const Value product = matmul(fused_operand(op, 0, "A"), fused_operand(op, 1, "B"));
  const double alpha = op.number("alpha", 1);
  return alpha == 1 ? product : product * alpha;
}

Value lower_grouped_matmul(Context& op) {
  const Value rows = expect_rank(op.input(0), "input", 2);
  const Value stored = expect_rank(op.input(1), "weights", 3);
  const Value weights = op.flag("transB") ? swap_axes(stored, 1, 2) : stored;
  const Value groups = expect_rank(op.input(2), "group_indices", 2);
  expect_shape(rows, "input", {groups.size(0), weights.size(1)});
  op.build().require(groups, 0, static_cast<double>(weights.size(0) - 1));
  Value product = einsum("mk,mskn->msn", {rows, gather(weights, groups)});
  if (!op.has_input(3)) return product;
  return product + gather(expect_shape(op.input(3), "bias", {weights.size(0), weights.size(2)}), groups);
}

Value lower_cdist(Context& op) {
  const Value a = expect_rank(op.input(0), "A", 2);
  const Value b = expect_rank(op.input(1), "B", 2);
  check(a.size(1) == b.size(1), "A and B must have as many columns, but have {} and {}", a.size(1),
        b.size(1));
  const Value difference = unsqueeze(a, {1}) - b;
  const Value squares = sum(difference * difference, {2});
  return op.choice("metric", {"sqeuclidean", "euclidean"}) == "euclidean" ? sqrt(squares) : squares;
}

/// Gaussian elimination in doubles. Each round takes the row with the largest first cell as its pivot.
Value lower_det(Context& op) {
  const Value x = expect_rank_from(op.input(0), "X", 2);
  const std::int64_t order = x.size(-1);
  check(x.size(-2) == order, "expected square matrices, found shape {}", to_string(x.shape()));
  check_unrolled_steps(order);
  const Shape batch(x.shape().begin(), x.shape().end() - 2);
  Value matrix = reshape(cast(x, ElementType::Double), {cell_count(batch), order, order});
  Value determinant = op.build().full(ElementType::Double, {matrix.size(0), 1, 1}, 1);
  for (std::int64_t size = order; size > 0; --size) {
    const Value chosen = unsqueeze(argmax(abs(slice(matrix, 2, 0, 1)), 1), {1});
    const Value is_chosen = equal(along(op.build().iota(size), 1, 3), chosen);
    const Value pivot_row = sum(select(is_chosen, matrix, 0), {1}, kKeepAxes);
    const Value pivot = slice(pivot_row, 2, 0, 1);
    determinant = determinant * select(equal(chosen, 0), pivot, -pivot);

    const Value rest = slice(select(is_chosen, slice(matrix, 1, 0, 1), matrix), 1, 1, size);
    const Value multiples = slice(rest, 2, 0, 1) / select(equal(pivot, 0), 1, pivot);
    matrix = slice(rest - multiples * pivot_row, 2, 1, size);
  }
  return cast(reshape(determinant, batch), x.type());
}

}  // namespace

void register_matrices(Registry& registry) {
  registry.add("MatMul", [](Context& op) { return matmul(op.input(0), op.input(1)); });
  registry.add("Gemm", lower_gemm);
  registry.add("GroupedMatMul", lower_grouped_matmul);
  registry.add("Einsum", [](Context& op) { return einsum(op.string("equation"), op.inputs()); });
  registry.add("Det", lower_det);
  registry.add("com.microsoft.CDist", lower_cdist);
  registry.add("com.microsoft.FusedGemm", lower_fused_gemm);
  registry.add("com.microsoft.FusedMatMul", lower_fused_matmul);
}

}  // namespace onnx2expr::ops
