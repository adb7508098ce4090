#include "ir/facts.hpp"
#include "opt/forms.hpp"
#include "opt/learned.hpp"
#include "opt/rules.hpp"
#include "opt/view.hpp"

namespace onnx2expr::opt {
namespace {

/// A scale, a split into attention heads, a residual connection and a bias.
constexpr int kMostSteps = 4;

/// A larger one swallows what the layer adds to it, and the merged layers would bring that back.
constexpr double kLargestBias = 1e8;

/// Applies the outer map to values that come before its input. Each method gives an empty Expr unless it
/// reaches another product, and saves time there.
class Composer {
 public:
  Composer(Linear outer, const Site& site) : outer_(std::move(outer)), site_(site) {}

  /// `value` is seen through `view`, if there is one. The outer map alone takes the time `budget`.
  Expr through(Expr value, const View* view, double budget, int steps) const {
    if (!site_.is_private(value) || value.when_known() != outer_.input.when_known() ||
        value.type() != (view != nullptr ? view->source : outer_.input).type()) {
      return {};
    }
    if (const auto inner = as_linear(value)) return through_product(value, *inner, view, budget);
    if (steps == 0) return {};
    if (value.is(BinaryOp::Mul) && value[1].is(Kind::Number)) {
      const Expr result = through(value[0], view, budget, steps - 1);
      return result ? result * value[1] : Expr();
    }
    if (value.is(BinaryOp::Add)) return through_sum(value, view, budget, steps - 1);
    const auto own = view == nullptr ? as_view(value) : std::nullopt;
    // A product of which others read other parts would stay.
    const bool sees_all = own && own->type.cell_count() == own->source.type().cell_count();
    return sees_all ? through(own->source, &*own, budget, steps - 1) : Expr();
  }

 private:
  static Expr seen(Expr value, const View* view) {
    return view != nullptr ? part_of_view(*view, value) : value;
  }

  Expr through_sum(Expr sum, const View* view, double budget, int steps) const {
    for (int side = 0; side < 2; ++side) {
      if (!sum[1 - side].uses_features() && range_of(sum[1 - side]).magnitude() > kLargestBias) continue;
      const Expr other = sum_product(seen(sum[1 - side], view), outer_.weights, outer_.summed);
      if (!other.is(Kind::Contraction) || other.names() != outer_.summed) continue;
      if (const Expr result = through(sum[side], view, budget - site_.target().least_cost(other), steps))
        return result + other;
    }
    return {};
  }

  Expr through_product(Expr product, Linear inner, const View* view, double budget) const {
    // The inner sum's dimensions may have names that the view or the outer weights use for others.
    Names taken = united(united(ir::terms_type(product).names(), outer_.input.type().names()),
                         outer_.weights.type().names());
    for (std::string& name : inner.summed) {
      const std::string fresh = take_unused_name(taken);
      inner.input = ir::rename(inner.input, {{name, fresh}});
      inner.weights = ir::rename(inner.weights, {{name, fresh}});
      name = fresh;
    }
    Expr near = seen(inner.weights, view);
    Expr far = seen(inner.input, view);
    if (!outside(outer_.summed, near.type()).empty()) std::swap(near, far);
    if (!outside(outer_.summed, near.type()).empty() || !within(outer_.summed, far.type()).empty()) return {};

    const Expr first = sum_product(near, outer_.weights, outer_.summed);
    if (first.type().cell() != far.type().cell()) return {};
    const Expr result = sum_product(far, first, inner.summed);
    const bool is_cheaper = site_.target().least_cost(result) + site_.target().least_cost(first) <
                            budget + site_.target().least_cost(product);
    const bool is_as_accurate = is_cheaper && is_learned(inner) &&
                                (outer_.weights.uses_features() || has_moderate_size(outer_.weights));
    return is_as_accurate ? result : Expr();
  }

  Linear outer_;
  const Site& site_;
};

}  // namespace

// A * (B * x + c) becomes (A * B) * x + A * c. With a query's vector for A, that leaves one dot product.
// With one token's attention for A, the keys and values of the other tokens are never computed.
// B must be learned: then B * x rounds each of its terms, and has no exact cancellation to lose.
Expr compose_linear(Expr value, const Site& site) {
  if (!is_matrix_product(value) || !site.may_round() || !value.uses_features()) return {};
  for (int side = 0; side < 2; ++side) {
    const Linear outer{value[side], value[1 - side], value.names()};
    if (outer.input.when_known() < outer.weights.when_known()) continue;
    const Expr result =
        Composer(outer, site).through(outer.input, nullptr, site.target().least_cost(value), kMostSteps);
    if (result && result.type() == value.type()) return result;
  }
  return {};
}

}  // namespace onnx2expr::opt
