#include "onnx/builder/reduction.hpp"

#include <algorithm>
#include <cmath>

#include "onnx/builder/builder.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/indexing.hpp"
#include "onnx/builder/logarithms.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/operands.hpp"
#include "onnx/builder/rows.hpp"
#include "onnx/builder/scalar.hpp"
#include "onnx/builder/selected.hpp"
#include "onnx/builder/wide.hpp"

namespace onnx2expr::graph {
namespace {

/// Up to here, picking the best cell again and again is cheaper than comparing all pairs.
constexpr std::int64_t kMaxRepeatedPicks = 32;

/// The axes of a value, split into those that are reduced and those that stay.
struct Reduction {
  Reduction(const Value& x, const Integers& axes) {
    const Integers positions = normalize_axes(axes, x.rank());
    for (int axis = 0; axis < x.rank(); ++axis) {
      const bool is_reduced = std::ranges::contains(positions, axis);
      kept_shape.push_back(is_reduced ? 1 : x.size(axis));
      if (is_reduced) {
        dimensions.push_back(ir::axis_name(axis, x.rank()));
        count *= static_cast<double>(x.size(axis));
      } else {
        shape.push_back(x.size(axis));
      }
    }
  }

  Expr apply(Expr cells, Aggregator aggregator) const { return ir::reduce(cells, aggregator, dimensions); }
  Expr positional(Expr reduced) const {
    return ir::rename_all(reduced, ir::Type::positional(ir::CellType::Float, shape).names());
  }

  ir::Names dimensions;
  Shape shape;
  Shape kept_shape;
  double count = 1;
};

/// Those that the expression has for these axes.
ir::Names dimensions_of(Expr cells, const Integers& axes, int rank) {
  ir::Names names;
  for (const std::int64_t axis : axes) names.push_back(ir::axis_name(static_cast<int>(axis), rank));
  std::erase_if(names, [&](const std::string& name) { return !cells.type().has(name); });
  return names;
}

Value reduce_extreme(const Value& x, Aggregator aggregator, const Reduction& reduction) {
  const Expr result = x.range().maybe_nan && reduction.count > 1
                          ? ir::extreme(x.expr(), aggregator, reduction.dimensions)
                          : reduction.apply(x.expr(), aggregator);
  return x.builder().wrap(x.type(), reduction.positional(result), x.range());
}

Value reduce_integers(const Value& x, Aggregator aggregator, const Reduction& reduction) {
  const ElementType type = arithmetic_type(x.type());
  if (aggregator == Aggregator::Avg) {
    return cast(reduce_integers(x, Aggregator::Sum, reduction) / reduction.count, type);
  }
  const auto range_from = [&](const Range& cells) {
    if (aggregator == Aggregator::Sum) return product_range(cells, Range::exactly(reduction.count));
    const double largest = std::pow(cells.magnitude(), reduction.count);
    return Range::between(cells.low >= 0 ? 0 : -largest, largest);
  };
  const auto plain = [&](const Values& operands) {
    const Value& terms = operands[0];
    const Range range = range_from(terms.range());
    const Expr cells = ir::cell_cast(terms.expr(), cell_type(terms.type(), range.hull(terms.range())));
    return x.builder().wrap(terms.type(), reduction.positional(reduction.apply(cells, aggregator)), range);
  };
  if (aggregator == Aggregator::Prod) return wrap_around(plain({retype(x, ElementType::Int64)}), type);
  return exactly(Step::Sum, type, {x}, range_from(exact_range(x)), plain);
}

/// For integers that a double does not hold: small numbers that have their extreme in the same cells.
Value tie_breakers(const Value& x, Aggregator extreme, const Integers& axes) {
  const Value nearest = retype(x, ElementType::Double);
  return select(equal(nearest, reduce(nearest, extreme, axes, kKeepAxes)), rounding_error(x),
                extreme == Aggregator::Max ? -0x1p11 : 0x1p11);
}

Value reduce_wide_extreme(const Value& x, Aggregator extreme, const Integers& axes,
                          const Reduction& reduction) {
  const auto plain = [&](const Values& operands) { return reduce_extreme(operands[0], extreme, reduction); };
  const Value nearest = plain({x});
  if (is_held(x) || !has_digits(x)) return with_rough(is_held(x) ? held(nearest) : nearest, {x}, plain);
  Digits digits = split_into_digits(nearest);
  digits[0] = digits[0] + reduce(tie_breakers(x, extreme, axes), extreme, axes);
  return with_rough(nearest.with_wide(std::make_shared<const Wide>(Wide{.digits = carried(digits)})), {x},
                    plain);
}

/// A product of integers, by halves, so that each step wraps around exactly.
Value multiply_by_halves(Value x, const Integers& axes) {
  for (const std::int64_t axis : axes) {
    while (x.size(axis) > 1) {
      const std::int64_t half = x.size(axis) / 2;
      x = concat(
          {slice(x, axis, 0, half) * slice(x, axis, half, 2 * half), slice(x, axis, 2 * half, x.size(axis))},
          axis);
    }
  }
  return squeeze(x, axes);
}

Value reduce_cells(const Value& x, Aggregator aggregator, const Integers& axes, const Reduction& reduction) {
  if (x.empty()) return x.builder().full(x.type(), reduction.shape, identity_of(aggregator, x.type()));
  if (aggregator == Aggregator::Max || aggregator == Aggregator::Min) {
    if (x.uniform()) return remap(x, reduction.shape, {});
    return x.wide() != nullptr ? reduce_wide_extreme(x, aggregator, axes, reduction)
                               : reduce_extreme(x, aggregator, reduction);
  }
  if (is_floating(x.type()))
    return x.builder().wrap(x.type(), reduction.positional(reduction.apply(x.expr(), aggregator)));
  const bool may_overflow = std::pow(x.range().magnitude(), reduction.count) >= kExactInDouble;
  if (aggregator == Aggregator::Prod && may_overflow) return multiply_by_halves(x, axes);
  return reduce_integers(x, aggregator, reduction);
}

/// Cells that compare like x's, with NaN as the largest.
Value sort_keys(const Value& x) {
  if (!x.range().maybe_nan) return x;
  return map(
      x, x.type(), [](Expr a) { return choose(is_nan(a), kInfinity, a); },
      Range::between(-kInfinity, kInfinity));
}

Value best_by_picking(Value keys, Aggregator extreme, int axis, std::int64_t count) {
  const double size = at_most(keys.shape()[axis]);
  const Value positions = along(keys.builder().iota(keys.shape()[axis]), axis, keys.rank());
  // A picked cell gets the worst key, and a position that loses every tie.
  Value free_positions = positions;
  Values picks;
  for (std::int64_t pick = 0; pick < count; ++pick) {
    const Value is_best = equal(keys, reduce(keys, extreme, {axis}, kKeepAxes));
    picks.push_back(reduce(select(is_best, free_positions, size), Aggregator::Min, {axis}, kKeepAxes));
    const Value is_picked = equal(positions, picks.back());
    keys = select(is_picked, identity_of(extreme, keys.type()), keys);
    free_positions = select(is_picked, size, free_positions);
  }
  return concat(picks, axis);
}

/// Doubles that order like floats, and among equal floats by position: a double has bits to spare for that.
/// Infinity becomes 1e200 and NaN 1e300, so that every key is finite.
Value distinct_keys(const Value& x, const Value& positions, double sign) {
  const auto key = [&](Expr cell, Expr position) {
    const Expr finite = choose(is_nan(cell), 1e300, minimum(maximum(cell, -1e200), 1e200));
    return (finite * sign) - ((position + 1) * ((abs(finite) * 0x1p-48) + 0x1p-400));
  };
  return join(retype(x, ElementType::Double), positions, ElementType::Double, key,
              Range::between(-2e300, 2e300));
}

/// With distinct keys, arithmetic alone strikes out the best cell, and Vespa vectorizes that.
Values best_floats(const Value& x, Aggregator extreme, int axis, std::int64_t count, const Value& order) {
  const double sign = extreme == Aggregator::Max ? 1 : -1;
  const Value positions = along(order, axis, x.rank());
  Value keys = distinct_keys(x, positions, sign);
  Values best;
  Values picks;
  for (std::int64_t pick = 0; pick < count; ++pick) {
    best.push_back(reduce(keys, Aggregator::Max, {axis}, kKeepAxes));
    picks.push_back(
        reduce(select(equal(keys, best.back()), positions, 0), Aggregator::Max, {axis}, kKeepAxes));
    // The quotient is infinite for the best key, and too small to change any other.
    keys = (keys - (0x1p-900 / (best.back() - keys))).within(-kInfinity, 2e300);
  }
  const auto cell = [&](Expr key) {
    return choose(greater(abs(key), 1e250), kNan, choose(less(abs(key), 0x1p-300), 0, key * sign));
  };
  const Value values = cast(map(concat(best, axis), cell), ElementType::Float);
  return {retype(values, x.type()), concat(picks, axis).within(0, at_most(x.shape()[axis]) - 1)};
}

Values best_rows(const Value& x, Aggregator extreme, int axis, std::int64_t count) {
  Builder& builder = x.builder();
  const std::int64_t size = x.shape()[axis];
  if (count < 1 || count > kMaxRepeatedPicks || !is_held(x))
    unsupported("along an axis whose length varies, k must be 1 to {}, but is {}", kMaxRepeatedPicks, count);
  builder.axes().require_rows(size, count);
  if (!is_floating(x.type()) || x.type() == ElementType::Double) {
    const Value positions = best_by_picking(sort_keys(x), extreme, axis, count).within(0, kLongestAxis - 1);
    return {gather_elements(x, positions, axis), positions};
  }
  // Any order of the rows tells equal values apart, so only the indices need positions.
  const Value positions = builder.iota(size);
  const Value any_order = positions.with_expr(
      ElementType::Int64, ir::cell_order(builder.axes()[size].ones, Aggregator::Min), positions.range());
  return {best_floats(x, extreme, axis, count, any_order)[0],
          best_floats(x, extreme, axis, count, positions)[1]};
}

Value best_by_ranking(const Value& keys, Aggregator extreme, int axis, std::int64_t count) {
  Builder& builder = keys.builder();
  const Value row = move_axis(keys, axis, -1);
  const Value own = unsqueeze(row, {-1});
  const Value rival = unsqueeze(row, {-2});
  const Value positions = builder.iota(row.size(-1));
  const Value wins_tie = logical_and(equal(rival, own), positions < unsqueeze(positions, {1}));
  const Value ranks = sum((extreme == Aggregator::Max ? rival > own : rival < own) + wins_tie, {-1});
  const Value has_rank = equal(unsqueeze(ranks, {-2}), unsqueeze(builder.iota(count), {1}));
  return move_axis(sum(has_rank * positions, {-1}), -1, axis);
}

}  // namespace

double identity_of(Aggregator aggregator, ElementType type) {
  switch (aggregator) {
    case Aggregator::Prod: return 1;
    case Aggregator::Max: return Range::of(type).low;
    case Aggregator::Min: return Range::of(type).high;
    case Aggregator::Avg: return is_floating(type) ? kNan : 0;
    default: return 0;
  }
}

Value reduce(const Value& x, Aggregator aggregator, const Integers& axes, bool keep_axes) {
  if (axes.empty()) return x;
  if (has_variable_axis(x.shape())) {
    const Value result = reduce_rows(x, aggregator, axes);
    return keep_axes ? result : squeeze(result, axes);
  }
  const Reduction reduction(x, axes);
  const Value result = reduce_cells(x, aggregator, axes, reduction);
  return keep_axes ? reshape(result, reduction.kept_shape) : result;
}

Value softmax(const Value& x, const Integers& axes) {
  const Integers positions = normalize_axes(axes, x.rank());
  if (x.empty()) return x;
  if (has_selection(x))
    return on_slots(x, axes, -kInfinity, [&](const Value& all) { return softmax(all, axes); });
  const Expr cells = spread(x, axes);
  return x.with_expr(x.type(), ir::softmax(cells, dimensions_of(cells, positions, x.rank())));
}

Value log_softmax(const Value& x, const Integers& axes) {
  const Integers positions = normalize_axes(axes, x.rank());
  if (x.empty()) return x;
  if (has_selection(x))
    return on_slots(x, axes, -kInfinity, [&](const Value& all) { return log_softmax(all, axes); });
  const Expr all = spread(x, axes);
  // A NaN stays in its cell, whatever becomes of the maximum.
  const Value cells =
      x.with_expr(x.type(), all - ir::reduce(all, Aggregator::Max, dimensions_of(all, positions, x.rank())));
  // The largest power is 1. It stays out of the sum, in which it would round the small ones away.
  const Value powers = exp(cells);
  const Value ones = floor(powers);
  return cells - log1p(sum(powers - ones, axes, kKeepAxes) + (sum(ones, axes, kKeepAxes) - 1));
}

Value log_sum_exp(const Value& x, const Integers& axes, bool keep_axes) {
  if (!is_floating(x.type()))
    return cast(log_sum_exp(cast(x, ElementType::Double), axes, keep_axes), x.type());
  const Value shift = map(reduce(x, Aggregator::Max, axes, kKeepAxes),
                          [](Expr a) { return choose(less(abs(a), kInfinity), a, 0); });
  const Value result = log(sum(exp(x - shift), axes, kKeepAxes)) + shift;
  return keep_axes ? result : squeeze(result, axes);
}

Value arg_extreme(const Value& x, Aggregator extreme, std::int64_t axis, bool last) {
  const std::int64_t size = x.shape()[x.axis(axis)];
  if (is_variable(size)) x.builder().axes().require_rows(size, 1);
  check(size != 0, "axis {} has no cells to choose from", axis);
  if (!is_held(x)) return arg_extreme(tie_breakers(x, extreme, {axis}), extreme, axis, last);
  const auto is_extreme = [&](Expr cell, Expr best) {
    return x.range().maybe_nan ? logical_or(equal(cell, best), is_nan(cell)) : equal(cell, best);
  };
  const Value hits = join(x, reduce(x, extreme, {axis}, kKeepAxes), ElementType::Bool, is_extreme);
  const Value positions = along(x.builder().iota(size), axis, x.rank());
  const double loser = last ? 0 : at_most(slot_count(x.builder(), size)) - 1;
  return reduce(filled(select(hits, positions, loser), {axis}, loser),
                last ? Aggregator::Max : Aggregator::Min, {axis});
}

Values top_k(const Value& x, Aggregator extreme, std::int64_t axis, std::int64_t count) {
  const std::int64_t size = x.shape()[x.axis(axis)];
  if (has_selection(x)) return selected::top_k(x, extreme, x.axis(axis), count);
  if (is_variable(size)) return best_rows(x, extreme, x.axis(axis), count);
  check(count >= 0 && count <= size, "k must be 0 to {}, the size of the axis, but is {}", size, count);
  if (!is_held(x)) {
    unsupported(
        "it sorts 64-bit integers that may be past 2^53, where a double cannot tell them apart. Cast them to "
        "double first, or keep them smaller with Clip or Mod");
  }
  const bool picks = count > 0 && count <= kMaxRepeatedPicks && 2 * count < size;
  if (picks && is_floating(x.type()) && x.type() != ElementType::Double && size < (1 << 20)) {
    return best_floats(x, extreme, x.axis(axis), count, x.builder().iota(size));
  }
  const Value positions = (picks ? best_by_picking(sort_keys(x), extreme, x.axis(axis), count)
                                 : best_by_ranking(sort_keys(x), extreme, x.axis(axis), count))
                              .within(0, static_cast<double>(size - 1));
  return {gather_elements(x, positions, axis), positions};
}

Value cumulate(const Value& x, Aggregator aggregator, std::int64_t axis) {
  if (const int own = x.axis(axis); is_variable(x.shape()[own])) {
    const Value positions = x.builder().iota(x.shape()[own]);
    const Value is_covered = along(positions, own, x.rank() + 1) <= along(positions, own + 1, x.rank() + 1);
    return reduce(select(is_covered, unsqueeze(x, {own + 1}), identity_of(aggregator, x.type())), aggregator,
                  {own});
  }
  // Each step doubles the run of cells that every result covers.
  Value result = x;
  for (std::int64_t shift = 1; shift < x.size(axis); shift *= 2) {
    const Value earlier = delay(result, axis, shift, identity_of(aggregator, x.type()));
    result = aggregator == Aggregator::Prod ? earlier * result : earlier + result;
  }
  return result;
}

}  // namespace onnx2expr::graph
