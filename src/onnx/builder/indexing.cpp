#include "onnx/builder/indexing.hpp"

#include <algorithm>
#include <ranges>

#include "onnx/builder/builder.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/reduction.hpp"
#include "onnx/builder/rows.hpp"
#include "onnx/builder/scalar.hpp"
#include "onnx/builder/selected.hpp"
#include "onnx/builder/wide.hpp"

namespace onnx2expr::graph {
namespace {

/// Indices into one axis, after `normalize_indices`.
struct Lookup {
  Lookup(const Value& raw, std::int64_t size)
      : indices(normalize_indices(raw, size)), may_miss(indices.range().high >= static_cast<double>(size)) {}

  Expr index_at(const Indices& address) const {
    const std::optional<double> number = indices.uniform();
    return number ? indices.builder().pool().number(*number) : at(indices, address);
  }

  Value indices;
  bool may_miss;
};

Value read(const Value& data, Shape shape, bool may_miss,
           const std::function<Indices(const Indices&)>& source) {
  if (!may_miss) return remap(data, std::move(shape), source);
  const Value result = moved({data}, [&](const Values& plain) {
    const auto cell = [&](const Indices& index) { return at(plain[0], source(index)); };
    return data.builder().generate(plain[0].type(), shape, cell, plain[0].range().hull(Range::between(0, 0)));
  });
  return data.type() == ElementType::String ? result.with_labels(data.labels()) : result;
}

void check_elementwise_indices(const Value& data, const Value& indices, std::int64_t axis) {
  bool fits = indices.rank() == data.rank();
  for (int other = 0; fits && other < data.rank(); ++other)
    fits = other == data.axis(axis) || indices.size(other) <= data.size(other);
  if (!fits) {
    invalid("indices of shape {} do not fit data of shape {} outside axis {}", to_string(indices.shape()),
            to_string(data.shape()), axis);
  }
}

/// For each row of data [B,R,S], where its new value is among the R old rows and the U updates.
Value last_writers(const Value& targets, std::int64_t rows) {
  Builder& builder = targets.builder();
  const std::int64_t batches = targets.size(0);
  const std::int64_t updates = targets.size(1);
  if (!targets.is_constant()) {
    const Value own = along(builder.iota(rows), 1, 3);
    const Value writer =
        select(equal(unsqueeze(targets, {1}), own), builder.iota(updates) + static_cast<double>(rows), 0);
    return maximum(reduce(writer, Aggregator::Max, {2}, kKeepAxes), own);
  }
  Integers sources = broadcast_to(builder.iota(rows), {batches, rows}).constant().to_int64s();
  const Integers written = targets.constant().to_int64s();
  for (std::int64_t cell = 0; cell < std::ssize(written); ++cell) {
    if (written[cell] < rows) sources[((cell / updates) * rows) + written[cell]] = rows + (cell % updates);
  }
  return builder.constant(Tensor::from_int64s(ElementType::Int64, {batches, rows, 1}, sources));
}

Value combined(const Value& data, const Value& updates, Combine combine) {
  switch (combine) {
    case Combine::Replace: return updates;
    case Combine::Add: return cast(data + updates, data.type());
    case Combine::Multiply: return cast(data * updates, data.type());
    case Combine::Max: return maximum(data, updates);
    default: return minimum(data, updates);
  }
}

/// Data [B,R,S] with updates [B,U,S] written to the rows that targets [B,U] name. Row R is none.
Value scatter_rows(const Value& data, const Value& targets, const Value& updates, Combine combine) {
  if (combine == Combine::Replace)
    return gather_nd(concat({data, updates}, 1), last_writers(targets, data.size(1)), 1);
  const Value hits = equal(unsqueeze(targets, {1, 3}), along(data.builder().iota(data.size(1)), 1, 4));
  const Aggregator aggregator = combine == Combine::Add        ? Aggregator::Sum
                                : combine == Combine::Multiply ? Aggregator::Prod
                                : combine == Combine::Max      ? Aggregator::Max
                                                               : Aggregator::Min;
  const Value terms = select(hits, unsqueeze(updates, {1}), identity_of(aggregator, data.type()));
  return combined(data, reduce(terms, aggregator, {2}), combine);
}

/// Whether each update goes to the row at its own position.
bool stay_in_place(const Value& targets, std::int64_t rows) {
  if (!targets.is_constant() || targets.size(1) != rows) return false;
  const Value own = broadcast_to(targets.builder().iota(rows), targets.shape());
  return targets.constant().to_int64s() == own.constant().to_int64s();
}

/// The same for the updates at which `is_active` [B,U] is true, or for all if it is absent.
Value scatter_active_rows(const Value& data, const Value& targets, const Value& updates, Combine combine,
                          const Value& is_active) {
  if (!is_active) return scatter_rows(data, targets, updates, combine);
  if (stay_in_place(targets, data.size(1)))
    return select(unsqueeze(is_active, {2}), combined(data, updates, combine), data);
  const Value active = select(is_active, targets, static_cast<double>(data.size(1)));
  if (combine != Combine::Replace || (updates.size(1) > 1 && !updates.uniform()))
    return scatter_rows(data, active, updates, combine);
  // It does not matter which update is the last.
  const Value hits = equal(unsqueeze(active, {1}), along(data.builder().iota(data.size(1)), 1, 3));
  return select(reduce(hits, Aggregator::Max, {2}, kKeepAxes), slice(updates, 1, 0, 1), data);
}

}  // namespace

Value normalize_indices(const Value& indices, std::int64_t size) {
  if (indices.wide() != nullptr && !indices.is_constant()) return normalize_indices(for_index(indices), size);
  const auto end = static_cast<double>(size);
  const Range& range = indices.range();
  if (indices.empty() || range.is_inside(Range::between(0, end - 1))) return indices;
  Builder& builder = indices.builder();
  if (indices.is_constant()) {
    Integers cells = (indices.uniform() ? remap(indices, {}, {}) : indices).constant().to_int64s();
    for (std::int64_t& index : cells) {
      check(index >= -size && index < size, "index {} is out of range for an axis of size {}", index, size);
      if (index < 0) index += size;
    }
    if (indices.uniform())
      return builder.full(ElementType::Int64, indices.shape(), static_cast<double>(cells[0]));
    return builder.constant(Tensor::from_int64s(ElementType::Int64, indices.shape(), cells));
  }
  builder.require(indices, 0, end - 1);
  // An index that misses goes to the end, where a peek reads zeros.
  const auto body = [&](Expr index) {
    const Expr forward = range.high > end ? minimum(index, end) : index;
    if (range.low >= 0) return forward;
    return choose(greater_equal(index, 0), forward,
                  range.low >= -end ? index + end : choose(greater_equal(index, -end), index + end, end));
  };
  if (range.is_inside(Range::between(0, end))) return indices;
  const bool may_miss = range.low < -end || range.high >= end;
  return map(indices, ElementType::Int64, body, Range::between(0, may_miss ? end : end - 1));
}

Value gather(const Value& data, const Value& indices, std::int64_t axis) {
  const int first = data.axis(axis);
  if (has_selection(data) || has_selection(indices)) return selected::gather(data, indices, first);
  if (has_variable_axis(data.shape()) || has_variable_axis(indices.shape()))
    return gather_rows(data, indices, first);
  const int end = first + indices.rank();
  const Lookup lookup(indices, data.size(first));
  Shape shape = data.shape();
  shape.insert_range(shape.erase(shape.begin() + first), indices.shape());
  return read(data, shape, lookup.may_miss, [&](Indices index) {
    const Expr position = lookup.index_at({index.begin() + first, index.begin() + end});
    index.insert(index.erase(index.begin() + first, index.begin() + end), position);
    return index;
  });
}

Value gather_elements(const Value& data, const Value& indices, std::int64_t axis) {
  if (has_selection(data) || has_selection(indices))
    return selected::gather_elements(data, indices, data.axis(axis));
  if (has_variable_axis(data.shape()) || has_variable_axis(indices.shape()))
    return gather_elements_of_rows(data, indices, data.axis(axis));
  const Lookup lookup(indices, data.size(axis));
  check_elementwise_indices(data, indices, axis);
  return read(data, indices.shape(), lookup.may_miss, [&](Indices index) {
    index[data.axis(axis)] = lookup.index_at(index);
    return index;
  });
}

Value gather_nd(const Value& data, const Value& indices, std::int64_t batch_dims) {
  check(data.rank() >= 1, "data must have rank 1 or more, but is a scalar");
  check(indices.rank() >= 1, "indices must have rank 1 or more, but is a scalar");
  check(batch_dims >= 0 && batch_dims < std::min(data.rank(), indices.rank()),
        "batch_dims must be at least 0 and below the ranks of data ({}) and indices ({}), but is {}",
        data.rank(), indices.rank(), batch_dims);
  const std::int64_t depth = indices.size(-1);
  check(depth >= 1 && depth <= data.rank() - batch_dims,
        "the index depth (the last axis of indices) must be 1 to {}, the rank of data less batch_dims, but "
        "is {}",
        data.rank() - batch_dims, depth);
  if (has_selection(data) || has_selection(indices)) return selected::gather_nd(data, indices, batch_dims);
  for (int axis = 0; axis < batch_dims; ++axis) {
    check(data.size(axis) == indices.size(axis), "batch axis {} has size {} in data, but {} in indices", axis,
          data.size(axis), indices.size(axis));
  }
  if (depth == 1 && batch_dims == 0 &&
      (has_variable_axis(data.shape()) || has_variable_axis(indices.shape())))
    return gather_rows(data, squeeze(indices, {-1}), 0);
  std::vector<Lookup> lookups;
  for (int part = 0; part < depth; ++part)
    lookups.emplace_back(take(indices, -1, part), data.size(batch_dims + part));
  const int outer = indices.rank() - 1;
  Shape shape(indices.shape().begin(), indices.shape().end() - 1);
  shape.insert(shape.end(), data.shape().begin() + batch_dims + depth, data.shape().end());
  return read(data, shape, std::ranges::any_of(lookups, &Lookup::may_miss), [&](const Indices& index) {
    Indices address(index.begin(), index.begin() + batch_dims);
    for (const Lookup& lookup : lookups)
      address.push_back(lookup.index_at({index.begin(), index.begin() + outer}));
    address.insert(address.end(), index.begin() + outer, index.end());
    return address;
  });
}

Value scatter_elements(const Value& data, const Value& indices, const Value& updates, std::int64_t axis,
                       Combine combine, const Value& is_active) {
  if (has_selection(data) || has_selection(indices) || has_selection(updates))
    return selected::scatter_elements(data, indices, updates, data.axis(axis), combine);
  const Value targets = retype(normalize_indices(indices, data.size(axis)), ElementType::Int64);
  check_elementwise_indices(data, indices, axis);
  check(updates.shape() == indices.shape(), "updates must have the shape of indices, {}, but has {}",
        to_string(indices.shape()), to_string(updates.shape()));
  if (data.empty() || indices.empty()) return data;
  const Integers none(data.rank(), 0);
  Integers missing = none;
  for (int other = 0; other < data.rank(); ++other) {
    if (other != data.axis(axis)) missing[other] = data.size(other) - indices.size(other);
  }
  const auto as_rows = [&](const Value& x) { return flatten(move_axis(x, axis, -1), -1); };
  const Value rows =
      scatter_active_rows(unsqueeze(as_rows(data), {2}),
                          as_rows(pad(targets, none, missing, static_cast<double>(data.size(axis)))),
                          unsqueeze(as_rows(pad(updates, none, missing)), {2}), combine,
                          is_active ? as_rows(pad(is_active, none, missing)) : Value());
  return move_axis(reshape(rows, move_axis(data, axis, -1).shape()), -1, axis);
}

Value scatter_nd(const Value& data, const Value& indices, const Value& updates, Combine combine,
                 const Value& is_active) {
  if (indices.rank() > 0 && indices.size(-1) == 0) {
    // An index of no coordinates names the whole tensor.
    Shape firsts = indices.shape();
    firsts.back() = 1;
    const Value first = data.builder().full(ElementType::Int64, firsts, 0);
    return squeeze(scatter_nd(unsqueeze(data, {0}), first, updates, combine), {0});
  }
  if (has_selection(data) || has_selection(indices) || has_selection(updates))
    return selected::scatter_nd(data, indices, updates, combine);
  const Shape expected = gather_nd(data, indices).shape();
  check(updates.shape() == expected, "updates must have shape {}, but has {}", to_string(expected),
        to_string(updates.shape()));
  if (data.empty() || updates.empty()) return data;
  const Value tuples = flatten(indices, -1);
  const std::int64_t depth = tuples.size(1);
  const std::int64_t rows = cell_count({data.shape().begin(), data.shape().begin() + depth});
  Value targets;
  Value misses = data.builder().scalar(ElementType::Bool, 0);
  for (int part = 0; part < depth; ++part) {
    const auto size = static_cast<double>(data.size(part));
    const Value index = retype(normalize_indices(take(tuples, 1, part), data.size(part)), ElementType::Int64);
    targets = targets ? (targets * size) + index : index;
    if (depth > 1) misses = logical_or(misses, index >= size);
  }
  targets = unsqueeze(select(misses, static_cast<double>(rows), targets), {0});
  return reshape(
      scatter_active_rows(reshape(data, {1, rows, -1}), targets, reshape(updates, {1, tuples.size(0), -1}),
                          combine, is_active ? reshape(is_active, {1, -1}) : Value()),
      data.shape());
}

}  // namespace onnx2expr::graph
