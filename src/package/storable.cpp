#include "package/storable.hpp"

#include <algorithm>
#include <array>

#include "ir/walk.hpp"
#include "package/application.hpp"
#include "package/bindings.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::package {
namespace {

using ir::Expr;

/// The last bit of a sum or of an elementary function differs from one engine to another.
bool may_differ(Expr step) {
  using enum ir::UnaryOp;
  constexpr std::array kExact{Neg, Not, Ceil, Floor, Fabs, IsNan, Relu, Sqrt};
  if (step.is(ir::Kind::Unary)) return !std::ranges::contains(kExact, step.unary_op());
  if (step.is(ir::BinaryOp::Pow) || step.is(ir::BinaryOp::Atan2)) return true;
  const bool accumulates =
      step.is(ir::Aggregator::Sum) || step.is(ir::Aggregator::Avg) || step.is(ir::Aggregator::Prod);
  return accumulates &&
         !(step[0].type().is_dense() && step[0].type().cell_count() == step.type().cell_count());
}

std::string obstacle_for(const ir::Input& input, Expr feature, app::Resolver& resolver) try {
  if (!feature.uses_document()) return text("{} is the same for all documents", feature.name());
  const Expr value = resolver.expression(feature.name());
  for (const app::Leaf* leaf : resolver.leaves({&value, 1})) {
    if (!leaf->reads_field()) return text("{} is known only once a query has matched", leaf->node.name());
    if (!leaf->field.is_fed)
      return text("a feed does not hold the field '{}', which Vespa computes or imports", leaf->field.name);
  }
  // Rounding a double to a float hides its last bits.
  const bool is_rounded = input.element_type == ElementType::Float && value.is_scalar();
  const auto shows = [&](Expr step) {
    const bool is_of_doubles = step.is_closed() && std::ranges::all_of(step.operands(), &Expr::is_scalar);
    return !(is_rounded && is_of_doubles) && may_differ(step);
  };
  const std::vector<Expr> steps =
      ir::postorder({&value, 1}, [](Expr step) { return !step.is_closed() || step.uses_features(); });
  if (std::ranges::none_of(steps, shows)) return "";
  return text(
      "the last bits of {} are Vespa's own, so no copy of it would match. Move that step into the model",
      feature.name());
} catch (const Error& error) {
  return error.what();
}

}  // namespace

std::unordered_map<Expr, std::string> obstacles_to_storing(std::span<const ir::Input> inputs,
                                                           const ProfileOptions& options,
                                                           const std::optional<PackageOptions>& package) {
  const Application application = package ? read_application(options, *package, profile_name(options))
                                          : Application{.unseen_parents = options.inherits};
  app::Scope scope = application.scope(Phase::Second);
  for (const ir::Input& input : inputs) {
    for (const Expr feature : input.features)
      declare_source(feature.name(), to_string(feature.type()), input.element_type, scope);
  }
  ir::Pool pool;
  app::Resolver resolver(pool, std::move(scope));
  std::unordered_map<Expr, std::string> obstacles;
  for (const ir::Input& input : inputs) {
    for (const Expr feature : input.features) {
      if (std::string obstacle = obstacle_for(input, feature, resolver); !obstacle.empty())
        obstacles.emplace(feature, std::move(obstacle));
    }
  }
  return obstacles;
}

}  // namespace onnx2expr::package
