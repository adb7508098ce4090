#include "onnx/builder/wide.hpp"

#include <algorithm>
#include <cmath>

#include "onnx/builder/builder.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/operands.hpp"

namespace onnx2expr::graph {
namespace {

/// No input overflows by a constant factor up to this.
constexpr double kHarmlessFactor = 0x1p10;
/// The strides of a table stay below this. A larger factor is a hash, which is meant to wrap around.
constexpr double kLargestStride = 0x1p30;
/// Three terms of this size and a carry make an exact column.
constexpr double kLargestTerm = 0x1p51;
constexpr int kHalfDigit = kDigitBits / 2;
constexpr int kMostRememberedSteps = 4;

Value with(const Value& x, Wide wide) { return x.with_wide(std::make_shared<const Wide>(std::move(wide))); }
Value bare(const Value& x) { return x.with_wide(nullptr); }
Value rough_of(const Value& x) { return bare(x.wide() != nullptr && x.wide()->rough ? x.wide()->rough : x); }
bool may_overflow(const Value& x) { return x.wide() != nullptr && x.wide()->may_overflow; }
bool is_rough_exact(const Value& x) { return is_held(x) && rough_of(x).compact() == x.compact(); }

template <class Function>
Values each(const Values& values, const Function& function) {
  Values results;
  for (const Value& value : values) results.push_back(function(value));
  return results;
}

Range factors_of(const Value& x) {
  if (x.is_constant()) return x.range();
  if (x.wide() != nullptr) return x.wide()->factors;
  return is_large(x) ? Range::between(0, 1) : x.range();
}

/// Of terms that are added, or that stand side by side. Small ones decide nothing past 2^53.
Range factors_of_terms(const Values& terms, bool negates_last = false) {
  Range all = Range::between(0, 0);
  for (const Value& term : terms) {
    const Range own = factors_of(term);
    const bool negates = negates_last && &term == &terms.back();
    if (is_large(term)) all = all.hull(negates ? Range::between(-own.high, -own.low) : own);
  }
  return all;
}

/// Whether terms that were rounded may leave a small result, in which their errors count.
bool may_cancel(Step step, const Values& operands, const Range& factors) {
  if (step == Step::Multiply || factors.low >= 0 || factors.high <= 0) return false;
  if (step == Step::Sum || step == Step::SumOfProducts) return true;
  return std::ranges::all_of(operands, is_large) && !std::ranges::all_of(operands, is_rough_exact);
}

/// `plain` on the first digits of all operands, then on the second, and on the third.
Digits by_digit(const Values& operands, const Plain& plain) {
  std::array<Values, 3> columns;
  for (const Value& operand : operands) {
    const Digits digits = digits_of(operand);
    for (std::size_t place = 0; place < digits.size(); ++place) columns[place].push_back(digits[place]);
  }
  return {plain(columns[0]), plain(columns[1]), plain(columns[2])};
}

std::optional<Digits> product_digits(const Values& operands, const Shape& shape, const Plain& plain) {
  const Digits left = digits_of(operands[0]);
  const Digits right = digits_of(operands[1]);
  Digits columns;
  columns.fill(operands[0].builder().full(ElementType::Int64, shape, 0));
  const auto add = [&](std::size_t place, const Value& term) {
    if (place < columns.size()) columns[place] = plus(columns[place], term);
  };
  for (std::size_t i = 0; i < left.size(); ++i) {
    for (std::size_t j = 0; i + j < right.size(); ++j) {
      if (left[i].uniform() == 0.0 || right[j].uniform() == 0.0) continue;
      const Value term = plain({left[i], right[j]});
      if (term.range().magnitude() <= kLargestTerm) {
        add(i + j, term);
        continue;
      }
      // A long sum needs more room, and so takes half a digit at a time.
      const Value low = plain({left[i], low_bits(right[j], kHalfDigit)});
      const Value high = plain({left[i], high_bits(right[j], kHalfDigit)});
      if (low.range().hull(high.range()).magnitude() > kLargestTerm) return std::nullopt;
      add(i + j, low + (low_bits(high, kHalfDigit) * (1 << kHalfDigit)));
      add(i + j + 1, high_bits(high, kHalfDigit));
    }
  }
  return carried(columns);
}

std::optional<Digits> result_digits(Step step, const Values& operands, const Shape& shape,
                                    const Plain& plain) {
  if (!std::ranges::all_of(operands, has_digits)) return std::nullopt;
  if (step == Step::Multiply || step == Step::SumOfProducts) return product_digits(operands, shape, plain);
  return carried(by_digit(operands, plain));
}

void remember(Wide& wide, Step step, const Values& operands) {
  int depth = 0;
  for (const Value& operand : operands) depth = std::max(depth, operand.wide() ? operand.wide()->depth : 0);
  if (step == Step::Sum || step == Step::SumOfProducts || depth == kMostRememberedSteps) return;
  wide.step = step;
  wide.operands = operands;
  wide.depth = depth + 1;
}

}  // namespace

bool is_held(const Value& x) {
  if (x.wide() != nullptr) return x.wide()->is_held;
  return !is_integer(x.type()) || x.range().magnitude() <= kExactInDouble;
}

bool is_large(const Value& x) { return x.range().magnitude() > 0x1p32; }

bool has_digits(const Value& x) { return is_held(x) || (x.wide() != nullptr && x.wide()->digits); }

void refuse_lost_bits() {
  unsupported(
      "it needs the low bits of 64-bit integers that may be past 2^53, and this or an earlier node rounds "
      "them. "
      "Keep them smaller with Clip or Mod before that node, or compute this value before it reaches Vespa");
}

Digits digits_of(const Value& x) {
  if (x.wide() != nullptr) {
    if (const std::optional<Digits>& digits = x.wide()->digits) return *digits;
  }
  if (!is_held(x)) refuse_lost_bits();
  return split_into_digits(bare(x));
}

Value held(const Value& x, const Range& factors) {
  return x.wide() == nullptr && is_integer(x.type()) && is_large(x)
             ? with(x, {.is_held = true, .factors = factors})
             : x;
}

Value with_exact_cells(const Value& x, const Tensor& cells) {
  if (!is_integer(x.type()) || x.range().magnitude() < kExactInDouble) return x;
  // The cast back saturates, and so hides that the largest integer was rounded up.
  const bool is_exact =
      x.range().high < Range::of(x.type()).high && cells.cast(ElementType::Double).cast(x.type()) == cells;
  return is_exact ? held(x) : with(x, {.digits = constant_digits(x.builder(), cells)});
}

Value from_digits(const Digits& digits, ElementType type, const Range& range) {
  Value nearest = joined_parts(upper_part(digits, type), lower_part(digits), type, range);
  if (nearest.range().magnitude() < kExactInDouble) return nearest;
  return with(nearest, {.is_held = range.magnitude() <= kExactInDouble, .digits = digits});
}

Range exact_range(const Value& x) {
  if (is_held(x)) return x.range();
  const auto beyond = [](double end, double direction) {
    return std::fabs(end) < kExactInDouble ? end : std::nextafter(end, direction);
  };
  const Range all = Range::of(x.type());
  return Range::between(std::max(beyond(x.range().low, -kInfinity), all.low),
                        std::min(beyond(x.range().high, kInfinity), all.high));
}

Value exactly(Step step, ElementType type, const Values& operands, const Range& range, const Plain& plain) {
  if (std::ranges::any_of(operands,
                          [&](const Value& x) { return x.type() != type || byte_size(type) < 8; })) {
    const ElementType widest = type == ElementType::UInt64 ? type : ElementType::Int64;
    const Values widened = each(operands, [&](const Value& x) { return retype(x, widest); });
    return wrap_around(exactly(step, widest, widened, range, plain), type);
  }
  const Range all = Range::of(type);
  const bool wraps = range.low < all.low || range.high >= all.high;
  const bool is_small = !wraps && range.magnitude() <= kExactInDouble;
  const bool is_product = step == Step::Multiply || step == Step::SumOfProducts;
  Value nearest = plain(each(operands, bare));
  if (nearest.empty()) return nearest;

  Wide wide{.is_held = is_small, .wraps = wraps};
  wide.factors = is_product ? Range::between(1, 1) : factors_of_terms(operands, step == Step::Subtract);
  for (const Value& operand : is_product ? operands : Values())
    wide.factors = product_range(wide.factors, factors_of(operand));
  if (is_small && std::ranges::all_of(operands, is_rough_exact))
    return is_large(nearest) ? with(nearest, std::move(wide)) : nearest;

  const bool rounds_once = step != Step::Sum && step != Step::SumOfProducts && !wraps;
  const bool is_nearest = (is_small || rounds_once) && std::ranges::all_of(operands, is_held);
  const bool has_rough = range.low >= all.low || all.low < 0;
  if (has_rough && !may_cancel(step, operands, wide.factors)) {
    wide.rough = plain(each(operands, rough_of));
    wide.may_overflow = wraps || std::ranges::any_of(operands, may_overflow);
  }
  if (is_small && is_nearest) return with(nearest, std::move(wide));

  wide.digits = result_digits(step, operands, nearest.shape(), plain);
  if (wide.digits) {
    if (!is_nearest) nearest = from_digits(*wide.digits, nearest.type(), wraps ? all : range);
    remember(wide, step, operands);
    return with(nearest, std::move(wide));
  }
  if (!wide.rough || (wide.may_overflow && wide.factors.magnitude() > kHarmlessFactor)) refuse_lost_bits();
  wide.is_held = false;
  nearest = wide.rough;
  return with(nearest, std::move(wide));
}

Value moved(const Values& operands, const Plain& plain) {
  if (std::ranges::none_of(operands, &Value::wide)) return plain(operands);
  Value nearest = plain(each(operands, bare));
  if (nearest.empty()) return nearest;
  Wide wide{.is_held = std::ranges::all_of(operands, is_held),
            .rough = plain(each(operands, rough_of)),
            .may_overflow = std::ranges::any_of(operands, may_overflow),
            .factors = factors_of_terms(operands)};
  if (!wide.is_held && std::ranges::all_of(operands, has_digits)) {
    wide.digits = by_digit(operands, plain);
    wide.is_held = nearest.range().magnitude() < kExactInDouble;
  }
  return with(nearest, std::move(wide));
}

Value with_rough(const Value& exact, const Values& operands, const Plain& plain) {
  Wide wide = exact.wide() != nullptr ? *exact.wide() : Wide{.is_held = is_held(exact)};
  const auto still_overflows = [](const Value& x) {
    return may_overflow(x) && for_size(x).compact() != x.compact();
  };
  wide.rough = bare(plain(each(operands, for_size)));
  wide.may_overflow = std::ranges::any_of(operands, still_overflows);
  wide.factors = factors_of_terms(operands);
  return with(exact, std::move(wide));
}

Value for_index(const Value& x) {
  return may_overflow(x) && factors_of(x).magnitude() > kLargestStride ? bare(x) : rough_of(x);
}

Value for_size(const Value& x) {
  return may_overflow(x) && factors_of(x).magnitude() > kHarmlessFactor ? bare(x) : rough_of(x);
}

Value for_comparison(const Value& x) {
  if (x.wide() == nullptr) return x;
  if (!may_overflow(x) && (factors_of(x).magnitude() <= 1 || !has_digits(x))) return rough_of(x);
  if (!has_digits(x)) refuse_lost_bits();
  return bare(x);
}

Value ordering(const Value& left, const Value& right) {
  const Digits a = digits_of(left);
  const Digits b = digits_of(right);
  return joined_parts(upper_part(a, left.type()) - upper_part(b, right.type()), lower_part(a) - lower_part(b),
                      ElementType::Double, Range::between(-0x1p65, 0x1p65));
}

Value rounding_error(const Value& x) {
  constexpr double kLargest = 0x1p10;
  const Value difference = digits_of(x)[0] - low_bits(bare(x), kDigitBits);
  return (low_bits(difference + (2 * kLargest), 12) - (2 * kLargest)).within(-kLargest, kLargest);
}

}  // namespace onnx2expr::graph
