#include <cmath>

#include "onnx/builder/builder.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/indexing.hpp"
#include "onnx/builder/numerals.hpp"
#include "onnx/builder/operands.hpp"
#include "onnx/builder/scalar.hpp"
#include "onnx/builder/wide.hpp"

namespace onnx2expr::graph {
namespace {

struct NarrowFloat {
  int precision;
  double smallest_normal;
  /// The least magnitude that rounds to infinity.
  double overflow;
};
constexpr NarrowFloat kFloat16{11, 0x1p-14, 65520};
constexpr NarrowFloat kBFloat16{8, 0x1p-126, 0x1.ffp127};

/// Rounds a float to the nearest, ties to even, by adding a number so large that the sum loses the low bits.
Expr round_to(const NarrowFloat& format, Expr x) {
  const Expr large = x * std::ldexp(1.0, 53 - format.precision);
  const double subnormal_large = std::ldexp(1.5 * format.smallest_normal, 53 - format.precision);
  const Expr finite = choose(less(abs(x), format.smallest_normal), (x + subnormal_large) - subnormal_large,
                             (large + x) - large);
  return choose(less(abs(x), format.overflow), finite, x * kInfinity);
}

Value to_floating(const Value& x, ElementType type) {
  if (type == ElementType::Double) return retype(settled(x), type);
  Value single = retype(x, ElementType::Float);
  if (cell_type(x.type(), x.range()) == ir::CellType::Double || type != ElementType::Float)
    single = settled(single);
  if (type == ElementType::Float) return single;
  const NarrowFloat& format = type == ElementType::Float16 ? kFloat16 : kBFloat16;
  if (!is_floating(x.type()) && x.range().magnitude() <= std::ldexp(1.0, format.precision))
    return retype(x, type);
  return map(single, type, [&](Expr a) { return round_to(format, a); });
}

/// ONNX leaves NaN and overflow undefined. ONNX Runtime on x86 converts to 32 bits (64 for the wider types),
/// gives the lowest integer for what does not fit, and then wraps around.
Value floating_to_integer(const Value& x, ElementType type) {
  const bool is_wide = byte_size(type) == 8 || type == ElementType::UInt32;
  const Range machine = Range::of(is_wide ? ElementType::Int64 : ElementType::Int32);
  const Range whole{std::trunc(x.range().low), std::trunc(x.range().high), x.range().maybe_nan};
  const double end = type == ElementType::UInt64 ? 0x1p64 : -machine.low;
  const bool fits = whole.is_inside(machine) && whole.high < end;
  const auto body = [&](Expr a) {
    if (fits) return whole.low >= 0 && x.range().low >= 0 ? floor(a) : truncate(a);
    return choose(logical_and(greater(a, machine.low), less(a, end)), truncate(a), machine.low);
  };
  const Value integers = map(settled(x), ElementType::Int64, body, fits ? whole : machine);
  if (!integers.empty()) x.builder().mark_lossless(integers.compact());
  return wrap_around(held(integers), type);
}

/// Between the two 64-bit types, or from a narrower one.
Value to_64_bits(const Value& x, ElementType type) {
  const Range all = Range::of(type);
  const Range range = exact_range(x);
  if (range.low < all.low || range.high >= all.high) return from_digits(digits_of(x), type, all);
  if (x.wide() == nullptr) return retype(x, type);
  Wide wide = *x.wide();
  if (wide.rough) wide.rough = retype(wide.rough, type);
  return retype(x, type).with_wide(std::make_shared<const Wide>(std::move(wide)));
}

}  // namespace

Value retype(const Value& x, ElementType type) {
  if (x.type() == type) return x;
  if (x.empty()) return x.builder().full(type, x.shape(), 0);
  Range range = x.range();
  if (is_floating(type) && type != ElementType::Double) {
    range = {static_cast<float>(range.low), static_cast<float>(range.high), range.maybe_nan};
  }
  return x.with_expr(type, x.compact(), range);
}

Value wrap_around(const Value& x, ElementType type) {
  if (x.empty() || x.type() == type) return retype(x, type);
  if (byte_size(type) == 8) return to_64_bits(x, type);
  const Range target = Range::of(type);
  const double modulus = std::ldexp(1.0, 8 * static_cast<int>(byte_size(type)));
  if (!is_held(x)) return wrap_around(congruent(x, x.builder().scalar(ElementType::Int64, modulus)), type);
  if (x.range().low >= target.low && x.range().high <= target.high) return retype(x, type);
  const auto body = [&](Expr a) {
    return a - (floor((target.low < 0 ? a + -target.low : a) / modulus) * modulus);
  };
  const Value wrapped = map(x, type, body);
  if (!wrapped.uniform()) {
    const Expr result = wrapped.compact();
    x.builder().mark_lossless(result.is(ir::Kind::CellCast) ? result[0] : result);
  }
  return wrapped;
}

Value cast(const Value& x, ElementType type) {
  if (x.type() == type) return x;
  if (is_integer(x.type()) && type == ElementType::String) return as_text(x);
  if (x.type() == ElementType::String || type == ElementType::String) {
    unsupported(
        "an expression cannot convert between text and numbers. Convert the value before it reaches Vespa");
  }
  if (type == ElementType::Bool) {
    return !is_floating(x.type()) && x.range().is_inside(Range::of(type)) ? retype(x, type) : not_equal(x, 0);
  }
  Value result;
  if (is_floating(type)) {
    result = to_floating(for_size(x), type);
  } else if (is_floating(x.type())) {
    result = floating_to_integer(x, type);
  } else {
    result = wrap_around(x, type);
  }
  return result.with_labels(x.labels());
}

Value hashed(const Value& strings) {
  if (strings.type() != ElementType::String || strings.labels().empty()) return strings;
  if (is_numerals(strings)) refuse_numerals();
  Builder& builder = strings.builder();
  std::vector<Expr> hashes;
  for (const std::string& label : strings.labels()) hashes.push_back(builder.pool().string(label));
  if (const std::optional<double> position = strings.uniform()) {
    const Expr hash = hashes.at(static_cast<std::size_t>(*position));
    return builder.generate(ElementType::String, strings.shape(), [&](const Indices&) { return hash; });
  }
  const Value positions =
      retype(strings, ElementType::Int64).within(0, static_cast<double>(hashes.size() - 1));
  return gather(builder.from_cells(ElementType::String, {std::ssize(hashes)}, hashes), positions);
}

}  // namespace onnx2expr::graph
