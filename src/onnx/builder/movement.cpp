#include "onnx/builder/movement.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <ranges>

#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/operands.hpp"
#include "onnx/builder/rows.hpp"
#include "onnx/builder/scalar.hpp"
#include "onnx/builder/selected.hpp"
#include "onnx/builder/wide.hpp"
#include "tensor/cells.hpp"

namespace onnx2expr::graph {
namespace {

/// Labels say what strings are wherever they move, and name classes while the last axis stays.
Value keeping_labels(const Value& result, const Value& x, bool keeps_last_axis = false) {
  return x.type() == ElementType::String || keeps_last_axis ? result.with_labels(x.labels()) : result;
}

/// One cell of an initializer is a number at once.
Expr known_or_peeked(const Value& x, const Indices& address) {
  const Expr cell = at(x, address);
  const auto is_number = [](Expr index) { return index.is(ir::Kind::Number); };
  if (!x.expr().is(ir::Kind::Constant) || !std::ranges::all_of(address, is_number)) return cell;
  std::int64_t offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis)
    offset = (offset * x.size(axis)) + static_cast<std::int64_t>(address[axis].number());
  return cell.pool().number(x.expr().value().at(offset));
}

Value remap_every_cell(const Value& x, Shape shape, const std::function<Indices(const Indices&)>& source) {
  Value result = remap(x, std::move(shape), source);
  if (!result.empty()) x.builder().mark_lossless(result.compact());
  return result;
}

/// The address in `from` of the cell at `index` in `to`. Runs of axes with equal products map to each other.
Indices reshaped_address(ir::Pool& pool, const Shape& from, const Shape& to, const Indices& index) {
  Indices address(from.size(), pool.number(0));
  std::size_t next = 0;
  for (std::size_t axis = 0; axis < from.size();) {
    const std::size_t first = axis;
    std::int64_t from_cells = from[axis++];
    std::int64_t to_cells = 1;
    Expr offset;
    while (from_cells != to_cells) {
      if (from_cells < to_cells) {
        from_cells *= from[axis++];
        continue;
      }
      if (to[next] > 1) offset = offset ? affine(offset, to[next], 0) + index[next] : index[next];
      to_cells *= to[next++];
    }
    for (std::size_t part = first; part < axis; ++part) {
      if (from[part] == 1) continue;
      from_cells /= from[part];
      const Expr quotient = from_cells == 1 ? offset : floor(offset / static_cast<double>(from_cells));
      address[part] = part == first ? quotient : quotient % static_cast<double>(from[part]);
    }
  }
  return address;
}

/// The fixed sizes multiplied, before the first variable axis and after each.
Shape runs_of(const Shape& shape) {
  Shape runs{1};
  for (const std::int64_t size : shape) is_variable(size) ? runs.push_back(1) : void(runs.back() *= size);
  return runs;
}

Value reshape_rows(const Value& x, Shape shape) {
  const Shape from = runs_of(x.shape());
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    const auto run = static_cast<std::size_t>(std::count_if(shape.begin(), open, is_variable));
    const Shape to = runs_of(shape);
    if (to.size() == from.size() && to[run] > 0) *open = from[run] / to[run];
    if (to.size() < from.size())
      *open = std::ranges::to<Shape>(x.shape() | std::views::filter(is_variable))[run];
  }
  if (runs_of(shape) != from)
    unsupported("reshaping {} to {} mixes the rows of an axis whose length varies", to_string(x.shape()),
                to_string(shape));
  // The variable axes meet each other, whatever their size.
  const auto fixed = [](Shape sizes) {
    std::ranges::replace_if(sizes, is_variable, 2);
    return sizes;
  };
  return remap_every_cell(x, shape, [&](const Indices& index) {
    return reshaped_address(x.builder().pool(), fixed(x.shape()), fixed(shape), index);
  });
}

Expr concat_balanced(std::span<const Expr> parts, const std::string& dimension) {
  if (parts.size() == 1) return parts[0];
  const std::size_t half = (parts.size() + 1) / 2;
  return ir::concat(concat_balanced(parts.first(half), dimension),
                    concat_balanced(parts.subspan(half), dimension), dimension);
}

}  // namespace

Value remap(const Value& x, Shape shape, const std::function<Indices(const Indices&)>& source) {
  if (x.wide() != nullptr)
    return moved({x}, [&](const Values& plain) { return remap(plain[0], shape, source); });
  Builder& builder = x.builder();
  if (const std::optional<double> number = x.uniform())
    return keeping_labels(builder.full(x.type(), std::move(shape), *number), x);
  if ((has_selection(x) || builder.axes().has_selection(shape)) && !has_no_cells(shape))
    return selected::remap(x, shape, source);
  if (has_variable_axis(x.shape()) || has_variable_axis(shape))
    return keeping_labels(
        has_no_cells(shape) ? builder.full(x.type(), shape, 0) : remap_rows(x, shape, source), x);
  const auto cell = [&](const Indices& index) { return known_or_peeked(x, source(index)); };
  return keeping_labels(builder.generate(x.type(), std::move(shape), cell, x.range(), true), x);
}

Value reshape(const Value& x, Shape shape) {
  if (shape == x.shape()) return x;
  if (const Value result = has_selection(x) ? selected::reshape(x, shape) : Value()) return result;
  if (has_variable_axis(x.shape()) || has_variable_axis(shape)) return reshape_rows(x, std::move(shape));
  const Shape asked = shape;
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    const bool is_sound = std::ranges::all_of(shape, [](std::int64_t size) { return size > 0; });
    *open = is_sound ? x.size() / cell_count(shape) : x.size() == 0 ? 0 : -1;
  }
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; }) ||
      cell_count(shape) != x.size()) {
    invalid("cannot reshape {} to {}", to_string(x.shape()), to_string(asked));
  }
  if (shape == x.shape()) return x;
  const auto source = [&](const Indices& index) {
    return reshaped_address(x.builder().pool(), x.shape(), shape, index);
  };
  return keeping_labels(remap_every_cell(x, shape, source), x,
                        x.rank() > 0 && !shape.empty() && shape.back() == x.size(-1));
}

Value flatten(const Value& x, std::int64_t axis) {
  const auto middle = x.shape().begin() + (axis == x.rank() ? axis : x.axis(axis));
  const auto merged = [&](const Shape& sizes) {
    if (without_ones(sizes).size() == 1) return without_ones(sizes)[0];
    Builder& builder = x.builder();
    if (!builder.axes().has_selection(sizes)) return cell_count(sizes);
    return selection_where(reshape(mask_of(builder, sizes), {-1}));
  };
  return reshape(x, {merged({x.shape().begin(), middle}), merged({middle, x.shape().end()})});
}

Value squeeze(const Value& x, const Integers& axes) {
  const Integers dropped = normalize_axes(axes, x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::contains(dropped, axis)) {
      shape.push_back(x.shape()[axis]);
    } else if (!is_selection(x, axis) && x.size(axis) != 1) {
      invalid("cannot squeeze axis {} of {}, since its size is not 1", axis, to_string(x.shape()));
    }
  }
  Shape with_ones = x.shape();
  for (const std::int64_t axis : dropped) with_ones[axis] = 1;
  return reshape(conformed(x, with_ones), shape);
}

Value unsqueeze(const Value& x, const Integers& axes) {
  Integers added = normalize_axes(axes, x.rank() + static_cast<int>(axes.size()));
  std::ranges::sort(added);
  Shape shape = x.shape();
  for (const std::int64_t axis : added) shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Value along(const Value& vector, std::int64_t axis, int rank) {
  Shape shape(rank, 1);
  shape[normalize_axis(axis, rank)] = vector.rank() == 1 ? vector.shape()[0] : vector.size();
  return reshape(vector, shape);
}

Value transpose(const Value& x, const Integers& permutation) {
  if (x.wide() != nullptr)
    return moved({x}, [&](const Values& plain) { return transpose(plain[0], permutation); });
  check(std::ssize(permutation) == x.rank(), "expected a permutation of {} axes, but found {}", x.rank(),
        to_string(permutation));
  const Integers axes = normalize_axes(permutation, x.rank());
  if (std::ranges::is_sorted(axes)) return x;
  Shape shape;
  ir::Renaming renaming;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(x.shape()[axes[axis]]);
    const std::string name = ir::axis_name(static_cast<int>(axes[axis]), x.rank());
    if (!x.empty() && x.compact().type().has(name))
      renaming.emplace_back(name, ir::axis_name(axis, x.rank()));
  }
  if (x.empty() || x.uniform()) return remap(x, shape, {});
  return keeping_labels(x.builder().wrap(x.type(), shape, ir::rename(x.compact(), renaming), x.range()), x);
}

Value swap_axes(const Value& x, std::int64_t first, std::int64_t second) {
  Integers permutation = axes_between(0, x.rank());
  std::swap(permutation[x.axis(first)], permutation[x.axis(second)]);
  return transpose(x, permutation);
}

Value move_axis(const Value& x, std::int64_t from, std::int64_t to) {
  Integers permutation = axes_between(0, x.rank());
  permutation.erase(permutation.begin() + x.axis(from));
  permutation.insert(permutation.begin() + x.axis(to), x.axis(from));
  return transpose(x, permutation);
}

Shape broadcast_shape(const Shape& left, const Shape& right) {
  Shape shape = left.size() >= right.size() ? left : right;
  const Shape& shorter = left.size() >= right.size() ? right : left;
  auto size = shape.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    if (*size == 1) *size = other;
    // `aligned` and `remap` then note that the two must be equally long.
    if (is_variable(other) && is_variable(*size)) {
      *size = std::max(*size, other);
    } else if (other != 1 && is_variable(other) != is_variable(*size)) {
      unsupported("in the shapes {} and {}, a length that varies meets a fixed size", to_string(left),
                  to_string(right));
    } else if (other != 1 && other != *size) {
      invalid("the shapes {} and {} do not broadcast", to_string(left), to_string(right));
    }
    ++size;
  }
  return shape;
}

Value broadcast_to(const Value& x, const Shape& shape) {
  if (shape == x.shape()) return x;
  if (!std::ranges::equal(broadcast_shape(x.shape(), shape), shape,
                          std::bind_front(&VariableAxes::meet, &x.builder().axes())))
    invalid("cannot broadcast {} to {}", to_string(x.shape()), to_string(shape));
  return remap_every_cell(x, shape, [&](const Indices& index) {
    Indices address(index.end() - x.rank(), index.end());
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.shape()[axis] == 1) address[axis] = x.builder().pool().number(0);
    }
    return address;
  });
}

Value tile(const Value& x, const Integers& repeats) {
  check(std::ssize(repeats) == x.rank(),
        "repeats must have one number for each of the input's {} axes, but has {}", x.rank(), repeats.size());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] == 1 || (is_variable(repeats[axis]) && x.size(axis) == 1)) {
      shape.push_back(repeats[axis] == 1 ? x.shape()[axis] : repeats[axis]);
      continue;
    }
    check(repeats[axis] >= 0 || is_variable(repeats[axis]),
          "repeats must not be negative, but has {} for axis {}", repeats[axis], axis);
    shape.push_back(cell_count({x.size(axis), repeats[axis]}));
  }
  if (shape == x.shape()) return x;
  return remap_every_cell(x, shape, [&](Indices index) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (repeats[axis] == 1) continue;
      index[axis] =
          x.size(axis) == 1 ? index[axis].pool().number(0) : index[axis] % static_cast<double>(x.size(axis));
    }
    return index;
  });
}

Value slice(const Value& x, const std::vector<Stride>& strides) {
  check(std::ssize(strides) == x.rank(), "expected a tensor of rank {}, but found shape {}", strides.size(),
        to_string(x.shape()));
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto& [start, count, step] = strides[axis];
    const auto [low, high] = std::minmax({start, start + ((count - 1) * step)});
    if (count != 0 && !is_variable(count) && (low < 0 || high >= x.size(axis)))
      invalid("cannot take cells {} to {} of an axis of size {}", low, high, x.size(axis));
    shape.push_back(count);
  }
  if (shape == x.shape() && std::ranges::all_of(strides, [](const Stride& s) { return s.step == 1; }))
    return x;
  return remap(x, shape, [&](Indices index) {
    for (int axis = 0; axis < x.rank(); ++axis)
      index[axis] = affine(index[axis], strides[axis].step, strides[axis].start);
    return index;
  });
}

Stride stride_between(std::int64_t size, std::int64_t start, std::int64_t end, std::int64_t step) {
  check(step != 0, "a step must not be 0");
  if (size == 0) return {};
  step = std::clamp(step, -size, size);
  const std::int64_t highest = step > 0 ? size : size - 1;
  start = std::clamp<std::int64_t>(start < 0 ? start + size : start, 0, highest);
  end = std::clamp<std::int64_t>(end < 0 ? end + size : end, step > 0 ? 0 : -1, highest);
  const std::int64_t distance = step > 0 ? end - start : start - end;
  const std::int64_t count = distance <= 0 ? 0 : 1 + ((distance - 1) / std::abs(step));
  return {start, count, count > 1 ? step : 1};
}

Value slice(const Value& x, std::int64_t axis, std::int64_t start, std::int64_t end, std::int64_t step) {
  std::vector<Stride> strides;
  for (const std::int64_t size : x.shape()) strides.push_back({0, size});
  strides[x.axis(axis)] = stride_between(x.size(axis), start, end, step);
  return slice(x, strides);
}

Value take(const Value& x, std::int64_t axis, std::int64_t position) {
  if (is_variable(x.shape()[x.axis(axis)]))
    return graph::gather(x, x.builder().scalar(ElementType::Int64, static_cast<double>(position)), axis);
  const std::int64_t size = x.size(axis);
  check(position >= -size && position < size, "index {} is out of range for an axis of size {}", position,
        size);
  Shape shape = x.shape();
  shape.erase(shape.begin() + x.axis(axis));
  return remap(x, shape, [&](Indices index) {
    const auto fixed = static_cast<double>(position < 0 ? position + size : position);
    index.insert(index.begin() + x.axis(axis), x.builder().pool().number(fixed));
    return index;
  });
}

Value flip(const Value& x, std::int64_t axis) { return slice(x, axis, -1, -x.size(axis) - 1, -1); }

Values split(const Value& x, std::int64_t axis, const Integers& sizes) {
  const bool is_sound =
      std::ranges::all_of(sizes, [&](std::int64_t size) { return size >= 0 && size <= x.size(axis); });
  if (!is_sound ||
      std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0}, checked_sum) != x.size(axis)) {
    invalid("cannot split an axis of size {} into the sizes {}", x.size(axis), to_string(sizes));
  }
  Values parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    parts.push_back(slice(x, axis, start, start + size));
    start += size;
  }
  return parts;
}

Value concat(const Values& parts, std::int64_t axis) {
  check(!parts.empty(), "there is nothing to concatenate");
  if (std::ranges::any_of(parts, has_selection)) return selected::concat(parts, axis);
  if (std::ranges::any_of(parts, &Value::wide))
    return moved(parts, [&](const Values& plain) { return concat(plain, axis); });
  // Exporters write an empty part with any shape. It adds no cells.
  const auto solid = std::ranges::find_if_not(parts, &Value::empty);
  const Value& first = solid == parts.end() ? parts[0] : *solid;
  const int position = first.axis(axis);
  Shape shape = first.shape();
  shape[position] = 0;
  Values present;
  for (const Value& part : parts) {
    if (part.empty() && !first.empty()) continue;
    Shape expected = first.shape();
    if (part.rank() == first.rank()) expected[position] = part.size(position);
    if (!std::ranges::equal(part.shape(), expected,
                            std::bind_front(&VariableAxes::meet, &first.builder().axes())) ||
        part.type() != first.type()) {
      invalid("cannot concatenate {}{} and {}{} along axis {}", to_string(first.type()),
              to_string(first.shape()), to_string(part.type()), to_string(part.shape()), axis);
    }
    shape[position] = checked_sum(shape[position], part.size(position));
    present.push_back(part);
  }
  if (first.empty()) return first.builder().full(first.type(), shape, 0);
  if (present.size() == 1) return first;
  const bool shares_labels =
      std::ranges::all_of(present, [&](const Value& part) { return part.labels() == first.labels(); });
  if (!shares_labels) std::ranges::transform(present, present.begin(), hashed);
  Range range = present[0].range();
  for (const Value& part : present) range = range.hull(part.range());
  std::vector<Expr> cells;
  for (const Value& part : present) {
    const ir::CellType cell = cell_type(first.type(), range);
    const Expr own = spread(part, {position});
    // A scalar has no cells of its own.
    const ir::Type one_cell(cell, {{ir::axis_name(position, first.rank()), 1}});
    cells.push_back(own.is_scalar() ? ir::literal(one_cell, {&own, 1}) : ir::cell_cast(own, cell));
  }
  ir::Pool& pool = first.builder().pool();
  const bool is_fill = std::ranges::all_of(present, [&](const Value& part) {
    return part.uniform() && first.uniform() &&
           pool.number(part.uniform().value_or(0)) == pool.number(first.uniform().value_or(0));
  });
  if (is_fill) return remap(first, shape, {});
  const Expr whole = concat_balanced(cells, ir::axis_name(position, first.rank()));
  return keeping_labels(first.builder().wrap(first.type(), shape, whole, range), present[0]);
}

Value stack(const Values& parts, std::int64_t axis) {
  Values slices;
  for (const Value& part : parts) slices.push_back(unsqueeze(part, {axis}));
  return concat(slices, axis);
}

}  // namespace onnx2expr::graph
