#include "vespa/storing/guard.hpp"

#include <array>
#include <unordered_set>

#include "vespa/content_node/cost.hpp"

namespace onnx2expr::vespa {
namespace {

/// Vespa's one fast comparison sums the squares of the differences. After a product with these, the square of
/// the least difference is still above 0.
constexpr double kFloatScale = 0x1p76;
constexpr double kDoubleScale = 0x1p540;

Expr magnified(Expr tensor) {
  const CellType cell = tensor.type().cell();
  if (cell == CellType::Int8) return tensor;
  return tensor * (cell == CellType::Double ? kDoubleScale : kFloatScale);
}

Expr over_all(Expr tensor, Aggregator aggregator) {
  return ir::reduce(tensor, aggregator, tensor.type().names());
}

}  // namespace

std::vector<Witness> witnesses_for(std::span<const Expr> features, std::span<const ir::Input> inputs) {
  struct Numbers {
    CellType cell;
    std::string name;
    std::vector<Expr> features;
  };
  // A model that reads a number as a float cannot tell what rounds to the same one. An input in doubles may
  // share the feature, so each kind has its own list.
  std::array<Numbers, 2> numbers{{{CellType::Float}, {CellType::Double}}};
  const std::unordered_set<Expr> wanted(std::from_range, features);
  std::unordered_set<Expr> tensors;
  std::vector<Witness> witnesses;
  for (const ir::Input& input : inputs) {
    Numbers& own = numbers[input.element_type == ElementType::Float ? 0 : 1];
    for (const Expr feature : input.features) {
      if (!wanted.contains(feature)) continue;
      if (!feature.is_scalar()) {
        if (tensors.insert(feature).second) witnesses.emplace_back(input.name, magnified(feature));
        continue;
      }
      if (own.features.empty()) own.name = input.name;
      own.features.push_back(feature);
    }
  }
  for (const auto& [cell, name, cells] : numbers) {
    if (!cells.empty())
      witnesses.emplace_back(name, ir::literal(Type(cell, {{"k", std::ssize(cells)}}), cells));
  }
  return witnesses;
}

Expr difference_between(Expr witness, Expr copy) {
  const Expr first = witness.pool().parameter(0);
  if (witness.is(Kind::Literal)) {
    // An unset number is NaN.
    const Expr second = witness.pool().parameter(1);
    const Expr both_unset = unary(UnaryOp::IsNan, first) * unary(UnaryOp::IsNan, second);
    const Expr same = ir::join(witness, copy, binary(BinaryOp::Equal, first, second) + both_unset);
    return static_cast<double>(witness.type().cell_count()) - over_all(same, Aggregator::Sum);
  }
  const Expr differences = witness - copy;
  const Expr squares = over_all(ir::map(differences, first * first), Aggregator::Sum);
  if (witness.type().is_dense()) return squares;
  // The differences have only the rows that both have.
  const auto count = [](Expr tensor) { return over_all(tensor, Aggregator::Count); };
  return ((count(witness) + count(copy)) - (count(differences) * 2)) + squares;
}

double cost_of_comparing(Expr witness, const Engine& engine) {
  if (witness.type().is_dense() && !witness.is(Kind::Literal))
    return engine.cost_above(witness, {}) + squared_distance_cost(witness.type());
  return engine.cost_above(difference_between(witness, witness), {});
}

}  // namespace onnx2expr::vespa
