#include "onnx/ops/family.hpp"

#include "onnx/builder/selections.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::ops {

Value expect_rank(const Value& value, std::string_view name, int rank) {
  check(value.rank() == rank, "expected {} of rank {}, found shape {}", name, rank, to_string(value.shape()));
  return value;
}

Value expect_rank_from(const Value& value, std::string_view name, int lowest_rank) {
  check(value.rank() >= lowest_rank, "expected {} of rank {} or more, found shape {}", name, lowest_rank,
        to_string(value.shape()));
  return value;
}

Value expect_shape(const Value& value, std::string_view name, const Shape& shape) {
  check(value.shape() == shape, "expected {} of shape {}, found {}", name, to_string(shape),
        to_string(value.shape()));
  return value;
}

std::int64_t divide_evenly(std::int64_t size, std::int64_t parts, std::string_view parts_name) {
  check(parts > 0 && size % parts == 0, "expected {} to be a positive divisor of {}, found {}", parts_name,
        size, parts);
  return size / parts;
}

void check_unrolled_steps(std::int64_t count) {
  if (count <= limits::kUnrolledSteps) return;
  fail(ErrorKind::Limit, "it unrolls to {} steps, and the limit is {}. Give its input a smaller size", count,
       limits::kUnrolledSteps);
}

Shape input_shape(const Context& op, int position) {
  const Value list = op.input(position);
  if (list.is_constant() || op.build().axes().reads_only_lengths(list.expr()))
    return op.input_sizes(position);
  try {
    // With a negative size the model has no result.
    return bounded_sizes_in(list.range().low < 0 ? maximum(list, 0) : list);
  } catch (const NotConstant&) {
    throw NotConstant{list.expr()};
  }
}

Value plus_optional(const Value& x, const Value& addend) { return addend ? x + addend : x; }

Value per_channel(const Value& vector, const Value& x) {
  if (!vector || vector.rank() != 1 || x.rank() < 2) return vector;
  check(vector.size() == 1 || vector.size() == x.size(1),
        "expected one value for each of {} channels, found {}", x.size(1), vector.size());
  return along(vector, 1, x.rank());
}

Integers spatial_axes(const Value& x) { return axes_between(2, expect_rank_from(x, "an input", 2).rank()); }

Shape spatial_shape(const Value& x) {
  expect_rank_from(x, "a batch, a channel and a spatial axis: a tensor", 3);
  return {x.shape().begin() + 2, x.shape().end()};
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Value p_norm(const Value& x, double p, const Integers& axes, bool keep_axes) {
  check(p > 0, "expected a positive p, found {}", p);
  if (p == 1) return sum(abs(x), axes, keep_axes);
  if (p == 2) return sqrt(sum(x * x, axes, keep_axes));
  return pow(sum(pow(abs(x), p), axes, keep_axes), 1 / p);
}

}  // namespace onnx2expr::ops
