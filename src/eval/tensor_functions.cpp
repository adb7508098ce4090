#include "onnx2expr/tensor_functions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "eval/kernels/copy.hpp"
#include "eval/kernels/gather.hpp"
#include "tensor/cells.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr {
namespace {

using eval::CopyKernel;
using eval::GatherKernel;

std::int64_t cell_bytes(const Tensor& tensor) {
  return static_cast<std::int64_t>(byte_size(tensor.element_type()));
}

bool holds_strings(const Tensor& tensor) { return tensor.element_type() == ElementType::String; }

template <class Kind>
void run(typename Kind::Spec spec, const std::byte* const* inputs, Tensor& output) {
  Kind(std::move(spec)).run_all({inputs, output.mutable_bytes().data()}, 0);
}

/// Kernels move bytes, so for strings they move positions.
template <class Move>
Tensor move_strings(const Tensor& strings, const Move& move) {
  Tensor positions(ElementType::Int32, strings.shape());
  std::ranges::generate(positions.mutable_cells<std::int32_t>(), [next = 0]() mutable { return next++; });
  const Tensor moved = move(positions);
  Tensor result(ElementType::String, moved.shape());
  std::ranges::transform(moved.cells<std::int32_t>(), result.mutable_cells<std::string>().begin(),
                         [&](std::int32_t position) { return strings.cells<std::string>()[position]; });
  return result;
}

/// Repeats the input, whose axes are the last ones of the shape, until it fills the shape.
Tensor repeat_to(const Tensor& input, Shape shape) {
  if (holds_strings(input)) {
    return move_strings(input, [&](const Tensor& positions) { return repeat_to(positions, shape); });
  }
  Tensor output(input.element_type(), std::move(shape));
  if (output.size() == 0) return output;
  CopyKernel::Spec spec{cell_bytes(input)};
  std::int64_t to = output.size();
  std::int64_t from = input.size();
  for (int axis = 0; axis < output.rank(); ++axis) {
    const int own = axis - (output.rank() - input.rank());
    const std::int64_t size = own < 0 ? 1 : input.shape()[own];
    const std::int64_t repeats = output.shape()[axis] / size;
    spec.nest.add(repeats, {to /= repeats, 0});
    spec.nest.add(size, {to /= size, from /= size});
  }
  const std::byte* cells = input.bytes().data();
  run<CopyKernel>(std::move(spec), &cells, output);
  return output;
}

double largest_finite(ElementType type) {
  switch (type) {
    case ElementType::Float16: return from_float16(0x7bff);
    case ElementType::BFloat16: return from_bfloat16(0x7f7f);
    default: return std::numeric_limits<float>::max();
  }
}

Tensor saturate(const Tensor& value, ElementType type) {
  if (type == value.element_type()) return value;
  if (type == ElementType::String || holds_strings(value)) {
    fail(ErrorKind::BadData, "cannot fill a tensor of {} with a value of {}", to_string(type),
         to_string(value.element_type()));
  }
  // A cast to an integer saturates by itself.
  if (!is_floating(type) || type == ElementType::Double) return value.cast(type);
  const double limit = largest_finite(type);
  Tensor clamped(ElementType::Double, value.shape());
  for (std::int64_t at = 0; at < value.size(); ++at) {
    const double cell = value.at(at);
    clamped.mutable_cells<double>()[at] = std::isfinite(cell) ? std::clamp(cell, -limit, limit) : cell;
  }
  return clamped.cast(type);
}

Tensor named_as(const Tensor& like, Tensor tensor) {
  if (like.dimension_names().empty()) return tensor;
  return tensor.named(like.dimension_names());
}

void check_gather_shapes(const Tensor& data, const Tensor& indices, int batch_dims) {
  if (indices.element_type() != ElementType::Int64 && indices.element_type() != ElementType::Int32) {
    fail(ErrorKind::BadData, "gather_nd needs int64 or int32 indices, but they are {}",
         to_string(indices.element_type()));
  }
  if (data.rank() < 1 || indices.rank() < 1) {
    fail(ErrorKind::BadData,
         "gather_nd needs ranks of at least 1, but the data has {} and the indices have {}", data.rank(),
         indices.rank());
  }
  if (batch_dims < 0 || batch_dims >= std::min(data.rank(), indices.rank())) {
    fail(ErrorKind::BadData, "gather_nd needs batch_dims from 0 to {}, but it is {}",
         std::min(data.rank(), indices.rank()) - 1, batch_dims);
  }
  if (!std::equal(data.shape().begin(), data.shape().begin() + batch_dims, indices.shape().begin())) {
    fail(ErrorKind::BadData,
         "gather_nd needs the first {} axes to agree, but the data is {} and the indices are {}", batch_dims,
         to_string(data.shape()), to_string(indices.shape()));
  }
  if (const std::int64_t depth = indices.shape().back(); depth < 1 || depth > data.rank() - batch_dims) {
    fail(ErrorKind::BadData, "gather_nd needs a last axis of indices with size 1 to {}, but it has {}",
         data.rank() - batch_dims, depth);
  }
}

template <class Index>
void check_range(std::span<const Index> indices, std::span<const std::int64_t> sizes, int first_axis) {
  for (std::size_t part = 0; part < sizes.size(); ++part) {
    const std::int64_t size = sizes[part];
    for (std::size_t at = part; at < indices.size(); at += sizes.size()) {
      if (indices[at] >= -size && indices[at] < size) continue;
      fail(ErrorKind::BadData, "gather_nd index {} is out of range for axis {}, of size {}", indices[at],
           first_axis + static_cast<int>(part), size);
    }
  }
}

}  // namespace

Tensor full(const Shape& shape, const Tensor& value, std::optional<ElementType> type) {
  const auto fits = [](std::int64_t own, std::int64_t wanted) { return own == wanted || own == 1; };
  if (value.shape().size() > shape.size() ||
      !std::equal(value.shape().rbegin(), value.shape().rend(), shape.rbegin(), fits)) {
    fail(ErrorKind::BadData, "a fill value of shape {} does not broadcast to {}", to_string(value.shape()),
         to_string(shape));
  }
  if (!type || type == value.element_type()) return repeat_to(value, shape);
  return repeat_to(saturate(value, *type), shape);
}

Tensor full(const Shape& shape, double value, ElementType type) {
  return full(shape, Tensor::borrow(ElementType::Double, {}, &value), type);
}

Tensor zeros(const Shape& shape, ElementType type) {
  return type == ElementType::String ? Tensor(type, shape) : full(shape, 0, type);
}

Tensor ones(const Shape& shape, ElementType type) { return full(shape, 1, type); }

Tensor full_like(const Tensor& like, const Tensor& value, std::optional<ElementType> type) {
  return named_as(like, full(like.shape(), value, type.value_or(like.element_type())));
}

Tensor full_like(const Tensor& like, double value, std::optional<ElementType> type) {
  return named_as(like, full(like.shape(), value, type.value_or(like.element_type())));
}

Tensor zeros_like(const Tensor& like, std::optional<ElementType> type) {
  return named_as(like, zeros(like.shape(), type.value_or(like.element_type())));
}

Tensor ones_like(const Tensor& like, std::optional<ElementType> type) { return full_like(like, 1, type); }

Tensor tile(const Tensor& input, const std::vector<std::int64_t>& repeats) {
  if (std::ssize(repeats) != input.rank()) {
    fail(ErrorKind::BadData, "tile needs one count for each axis of {}, but there are {}",
         to_string(input.shape()), repeats.size());
  }
  Shape shape = input.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (repeats[axis] < 0)
      fail(ErrorKind::BadData, "tile's counts {} include a negative one", to_string(repeats));
    if (__builtin_mul_overflow(shape[axis], repeats[axis], &shape[axis])) {
      fail(ErrorKind::Limit, "tiling {} by {} gives more cells than 64 bits can count",
           to_string(input.shape()), to_string(repeats));
    }
  }
  return named_as(input, repeat_to(input, std::move(shape)));
}

Tensor gather_nd(const Tensor& data, const Tensor& indices, int batch_dims) {
  if (holds_strings(data)) {
    return move_strings(data,
                        [&](const Tensor& positions) { return gather_nd(positions, indices, batch_dims); });
  }
  check_gather_shapes(data, indices, batch_dims);
  const std::int64_t depth = indices.shape().back();
  const std::span sizes = std::span(data.shape()).subspan(batch_dims, depth);
  if (indices.element_type() == ElementType::Int64) {
    check_range(indices.cells<std::int64_t>(), sizes, batch_dims);
  } else {
    check_range(indices.cells<std::int32_t>(), sizes, batch_dims);
  }
  Shape shape;
  shape.reserve(indices.rank() + data.rank());
  shape.insert(shape.end(), indices.shape().begin(), indices.shape().end() - 1);
  shape.insert(shape.end(), data.shape().begin() + batch_dims + depth, data.shape().end());
  Tensor output(data.element_type(), std::move(shape));
  if (output.size() == 0) return output;

  const std::int64_t batches = std::reduce(data.shape().begin(), data.shape().begin() + batch_dims,
                                           std::int64_t{1}, std::multiplies());
  GatherKernel::Spec spec{.cell_bytes = cell_bytes(data), .run_cells = data.size() / batches, .wraps = true};
  // An axis of size 1 adds nothing to the offset, and a tensor has too few others to overflow these.
  std::array<const std::byte*, eval::kMaxInputs> inputs{data.bytes().data()};
  spec.indices.reserve(sizes.size());
  for (std::int64_t part = 0; part < depth; ++part) {
    if (sizes[part] == 1) continue;
    spec.indices.push_back({indices.element_type(), sizes[part], spec.run_cells /= sizes[part]});
    inputs.at(spec.indices.size()) = indices.bytes().data() + part * cell_bytes(indices);
  }
  spec.nest = eval::Nest(spec.indices.size() + 1);
  const auto add_loop = [&](std::int64_t size, std::int64_t data_stride, std::int64_t index_stride) {
    std::array<std::int64_t, eval::kMaxInputs> strides{data_stride};
    std::fill_n(strides.begin() + 1, spec.indices.size(), index_stride);
    spec.nest.add(size, std::span(strides).first(spec.nest.buffers()));
  };
  add_loop(batches, data.size() / batches, indices.size() / batches);
  add_loop(indices.size() / batches / depth, 0, depth);
  run<GatherKernel>(std::move(spec), inputs.data(), output);
  return output;
}

}  // namespace onnx2expr
