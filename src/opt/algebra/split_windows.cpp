#include <algorithm>
#include <optional>

#include "opt/forms.hpp"
#include "opt/index_formula.hpp"
#include "opt/learned.hpp"
#include "opt/rules.hpp"
#include "opt/view.hpp"

namespace onnx2expr::opt {
namespace {

constexpr std::int64_t kMostTaps = 9;
/// With fewer channels, one product over copied windows beats several thin ones.
constexpr std::int64_t kFewestChannels = 16;

/// The part of a summed dimension that slides along the source together with a dimension that stays.
std::optional<Term> tap_of(const View& view, const Names& summed) {
  std::optional<Term> tap;
  for (const Expr index : view.indices) {
    auto moving = moving_terms(index, view.type);
    if (!moving) return std::nullopt;
    std::vector<Term>& terms = *moving;
    const auto kept = std::ranges::partition(
        terms, [&](const Term& term) { return std::ranges::contains(summed, term.dimension); });
    if (kept.empty() || kept.size() == terms.size()) continue;
    if (tap || terms.size() != 2 || kept.front().stride != 1) return std::nullopt;
    tap = terms.front();
  }
  return tap;
}

/// The cells of `value` at one position of the tap.
Expr at_tap(Expr value, const Term& tap, std::int64_t position) {
  const std::int64_t size = value.type().size_of(tap.dimension);
  if (size == tap.size) return slice(value, tap.dimension, position, 1);
  const auto run = static_cast<double>(tap.divisor);
  const Expr rest = value.pool().index(tap.dimension);
  const Expr index = ((ir::unary(UnaryOp::Floor, rest / run) * static_cast<double>(tap.size) +
                       static_cast<double>(position)) *
                      run) +
                     (rest % run);
  return read_along(value, tap.dimension, size / tap.size, index);
}

}  // namespace

Expr split_windows(Expr value, const Site& site) {
  const auto linear = as_linear(value);
  if (!linear || !value.uses_document() || !linear->input.is(Kind::View) || !site.is_private(linear->input))
    return {};
  const auto view = as_view(linear->input);
  const auto tap = view->source.type().rank() == 2 ? tap_of(*view, linear->summed) : std::nullopt;
  if (!tap || tap->size > kMostTaps || view->type.size_of(tap->dimension) % (tap->divisor * tap->size) != 0)
    return {};
  const bool is_depthwise = ir::terms_type(value) == view->type;
  const std::int64_t channels =
      view->type.cell_count() / view->type.without(linear->summed).cell_count() / tap->size;
  // Each tap is summed over the channels first, which a kernel such as [1, -1] would not survive.
  if (!is_depthwise && (channels < kFewestChannels || !is_learned(*linear))) return {};
  Expr sum;
  for (std::int64_t position = 0; position < tap->size; ++position) {
    const Expr term = sum_product(at_tap(linear->input, *tap, position),
                                  at_tap(linear->weights, *tap, position), linear->summed);
    sum = sum ? sum + term : term;
  }
  return sum;
}

}  // namespace onnx2expr::opt
