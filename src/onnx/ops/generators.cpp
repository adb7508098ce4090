#include <algorithm>
#include <cmath>

#include "onnx/builder/selections.hpp"
#include "onnx/ops/family.hpp"

namespace onnx2expr::ops {
namespace {

Value constant(Context& op) {
  Builder& build = op.build();
  if (op.has("value_float")) return build.scalar(ElementType::Float, op.number("value_float"));
  if (op.has("value_int"))
    return build.constant(Tensor::from_int64s(ElementType::Int64, {}, {op.integer("value_int")}));
  if (op.has("value_ints")) return build.integers(op.integers("value_ints"));
  if (op.has("value_string")) return build.constant(Tensor::from_strings({}, {op.string("value_string")}));
  if (op.has("value_strings"))
    return build.constant(
        Tensor::from_strings({std::ssize(op.strings("value_strings"))}, op.strings("value_strings")));
  if (op.has("value_floats")) {
    const std::vector<float>& cells = op.floats("value_floats");
    return build.constant(ElementType::Float, {std::ssize(cells)}, {cells.begin(), cells.end()});
  }
  return build.constant(op.tensor(op.has("sparse_value") ? "sparse_value" : "value"));
}

Value constant_of_shape(Context& op) {
  check(op.input(0).rank() == 1, "the shape must be 1-D, but itself has shape {}",
        to_string(op.input(0).shape()));
  if (!op.has("value")) return op.build().full(ElementType::Float, input_shape(op, 0), 0);
  const Tensor& value = op.tensor("value");
  check(value.size() == 1, "value must have one cell, but has shape {}", to_string(value.shape()));
  return remap(op.build().constant(value), input_shape(op, 0), {});
}

/// The ends and the step may come from lengths that vary, if the count is one of them or a number.
Value range_over_rows(const Context& op) {
  const auto number = [&](int position) {
    return cast(reshape(op.input(position), {}), ElementType::Double);
  };
  const Value steps = op.build().iota(sizes_in(maximum(ceil((number(1) - number(0)) / number(2)), 0))[0]);
  const Value start = reshape(op.input(0), {});
  const Value step = reshape(op.input(2), {});
  if (steps.shape() == Shape{1}) return reshape(start, {1});
  const Value offsets = step.uniform() == 1.0 ? cast(steps, step.type()) : cast(steps, step.type()) * step;
  return start.uniform() == 0.0 ? offsets : offsets + start;
}

/// The integers depend on the data, and their count has a bound. Absent if it has none.
Value bounded_range(const Context& op) {
  if (!op.input(2).is_constant() || is_floating(op.input(0).type())) return {};
  const double step = op.input_number(2);
  check(step != 0, "delta must not be 0");
  const Value start = cast(reshape(op.input(0), {}), ElementType::Int64);
  const Value limit = cast(reshape(op.input(1), {}), ElementType::Int64);
  Value count = step < 0 ? start - limit : start.uniform() == 0.0 ? limit : limit - start;
  if (count.range().low < 0) count = maximum(count, 0);
  if (count.range().high > kMostSlotsForLength * std::fabs(step)) return {};
  if (std::fabs(step) > 1) count = (count + (std::fabs(step) - 1)) / std::fabs(step);
  const Value steps = op.build().iota(bounded_sizes_in(reshape(count, {1}))[0]);
  const Value offsets = step == 1 ? steps : steps * step;
  return cast(start.uniform() == 0.0 ? offsets : offsets + start, op.input(0).type());
}

Value range(Context& op) {
  const auto is_length = [&](const Value& x) {
    return !x.is_constant() && op.build().axes().reads_only_lengths(x.expr());
  };
  if (std::ranges::any_of(op.inputs(), is_length)) return range_over_rows(op);
  const bool reads_data = !op.input(0).is_constant() || !op.input(1).is_constant();
  if (const Value bounded = reads_data ? bounded_range(op) : Value()) return bounded;
  const ElementType type = op.input(1).type();
  const double start = op.input_number(0);
  const double step = op.input_number(2);
  check(step != 0, "delta must not be 0");
  const double steps = std::max(std::ceil((op.input_number(1) - start) / step), 0.0);
  check(steps < kExactInDouble, "it has no end: start is {}, limit {} and delta {}", start,
        op.input_number(1), step);
  const double last = start + ((steps - 1) * step);
  const auto cell = [&](const Indices& index) {
    const Expr offset = step == 1 ? index[0] : index[0] * step;
    return start == 0 ? offset : offset + start;
  };
  const Shape shape{static_cast<std::int64_t>(steps)};
  if (!is_floating(type))
    return op.build().generate(type, shape, cell,
                               Range::between(std::min(start, last), std::max(start, last)));
  return cast(op.build().generate(type == ElementType::Double ? type : ElementType::Float, shape, cell),
              type);
}

/// The column less the row, for each cell of the matrices in x's last two axes.
Value diagonal_numbers(const Value& x) {
  const auto positions = [&](int axis) { return x.builder().iota(x.shape()[x.axis(axis)]); };
  if (has_variable_axis(x.shape())) return positions(-1) - unsqueeze(positions(-2), {1});
  const Range range =
      Range::between(static_cast<double>(1 - x.size(-2)), static_cast<double>(x.size(-1) - 1));
  return x.builder().generate(
      ElementType::Int64, {x.size(-2), x.size(-1)}, [](const Indices& index) { return index[1] - index[0]; },
      range);
}

Value eye_like(Context& op) {
  const Value x = expect_rank(op.input(0), "an input", 2);
  const ElementType type = op.has("dtype") ? load::element_type_numbered(op.integer("dtype")) : x.type();
  return cast(equal(diagonal_numbers(x), static_cast<double>(op.integer("k"))), type);
}

Value trilu(Context& op) {
  const Value x = op.input(0);
  const Value distance = diagonal_numbers(x);
  const Value k = op.has_input(1) ? reshape(op.input(1), {}) : op.build().scalar(ElementType::Int64, 0);
  return select(op.flag("upper") ? distance >= k : distance <= k, x, op.build().zero(x.type()));
}

Value one_hot(Context& op) {
  const std::int64_t depth = op.input_integer(1);
  const Value values = reshape(op.input(2), {2});
  check(depth > 0, "depth must be positive, but is {}", depth);
  const std::int64_t axis = op.integer("axis");
  const Value indices = unsqueeze(cast(op.input(0), ElementType::Int64), {axis});
  const Value classes = along(op.build().iota(depth), axis, indices.rank());
  // A negative index counts from the end since opset 11, and was out of range before. ONNX Runtime
  // counts from the end there too, so seeded documents keep clear of it.
  if (op.opset() < 11) op.build().require(indices, 0, graph::kInfinity);
  const Value is_hot =
      equal(op.opset() < 11 ? indices : select(indices < 0, indices + static_cast<double>(depth), indices),
            classes);
  return select(is_hot, take(values, 0, 1), take(values, 0, 0));
}

}  // namespace

void register_generators(Registry& registry) {
  registry.add("Constant", constant);
  registry.add("ConstantOfShape", constant_of_shape);
  registry.add("Range", range);
  registry.add("EyeLike", eye_like);
  registry.add("Trilu", trilu);
  registry.add("OneHot", one_hot);
}

}  // namespace onnx2expr::ops
