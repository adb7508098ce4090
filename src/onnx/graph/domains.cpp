#include "onnx/graph/domains.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "eval/evaluator.hpp"
#include "ir/definition.hpp"
#include "ir/walk.hpp"
#include "onnx/builder/value_state.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::graph {
namespace {

using ir::BinaryOp;
using ir::Interval;
using ir::Kind;

constexpr std::int64_t kMaxOffsetCells = 1 << 16;

/// What its uses ask of one expression's cells.
struct Demand {
  void narrow(const std::optional<Interval>& other) {
    if (!other) return;
    const Interval both =
        valid ? Interval{std::max(valid->low, other->low), std::min(valid->high, other->high)} : *other;
    if (both.low <= both.high) valid = both;
  }
  double significant() const { return std::min(proven, seen); }

  std::optional<Interval> valid;
  bool is_mask = false;
  /// A remainder or a quotient is taken of it, so it is no mask, whatever else it meets.
  bool is_id = false;
  /// Any cell past this magnitude makes the model invalid.
  double proven = kInfinity;
  /// No use tells apart the values past this magnitude.
  double seen = 0;
};

std::optional<Interval> constant_interval(Expr expression) {
  if (expression.uses_features() || !expression.is_closed() ||
      expression.type().cell_count() > kMaxOffsetCells)
    return std::nullopt;
  if (const std::optional<double> number = uniform_number(expression)) return Interval{*number, *number};
  const auto [low, high] = std::ranges::minmax(eval::evaluate(expression).to_doubles());
  return Interval{low, high};
}

bool contains(Expr body, bool (*test)(Expr)) { return std::ranges::any_of(ir::postorder({&body, 1}), test); }
bool takes_digits(Expr node) { return node.is(BinaryOp::Fmod) || node.is(ir::UnaryOp::Floor); }

/// The constant by which a lambda divides its argument, if that is all that it does.
std::optional<double> divisor_in(Expr body) {
  const Expr quotient = body.is(ir::UnaryOp::Floor) ? body[0] : body;
  if (!quotient.is(BinaryOp::Div) || !quotient[1].is(Kind::Number) || quotient[1].number() <= 0)
    return std::nullopt;
  return quotient[1].number();
}

/// The values whose remainder lies in `valid`.
Interval before_remainder(const Interval& valid, Expr modulus) {
  const bool admits_all = valid.low <= 0 && modulus.is(Kind::Number) && valid.high >= modulus.number() - 1;
  return admits_all ? Interval{0, kInfinity} : valid;
}

/// Passes demands from each expression to its operands, users first.
class Analysis {
 public:
  Analysis(const std::vector<ir::Input>& inputs, const Builder& builder) : builder_(builder) {
    for (const ir::Input& input : inputs) {
      if (input.element_type == ElementType::Bool || lower_case(input.name).contains("mask"))
        masks_.insert(input.features.begin(), input.features.end());
    }
  }

  Demand& operator[](Expr node) { return demands_[node]; }

  void visit(Expr node) {
    const Demand own = demands_[node];
    switch (node.kind()) {
      case Kind::CellCast: visit_cast(node, own); break;
      case Kind::Rename:
      case Kind::Concat:
      case Kind::Literal:
        for (const Expr operand : node.operands()) pass(own, operand, true);
        break;
      // Generates of other sizes may share this body, and read other cells with it.
      case Kind::Generate: pass(own, node[0], node[0].is_closed()); break;
      case Kind::Peek:
        pass(own, node[0], node[0].type().is_dense() && node[0].type().cell_count() == 1);
        for (const Expr index : node.operands().subspan(1)) use(index, kInfinity);
        break;
      case Kind::View:
        pass(own, node[0], builder_.is_lossless(node) || node[0].type().cell_count() == 1);
        break;
      case Kind::Contraction:
        visit_reduce(ir::definition(node), own);
        visit(node[0] * node[1]);
        break;
      case Kind::Extreme:
      case Kind::Reduce: visit_reduce(node, own); break;
      case Kind::Binary: visit_binary(node, own); break;
      default: visit_other(node, own);
    }
    if (node.is(Kind::Generate) && node[0].is(Kind::Peek) && builder_.is_lossless(node))
      pass(own, node[0][0], true);
  }

 private:
  Demand& use(Expr operand, double seen) {
    Demand& demand = demands_[operand];
    demand.seen = std::max(demand.seen, seen);
    return demand;
  }

  /// The operand's cells become the user's unchanged: all of them, or only some.
  void pass(const Demand& user, Expr operand, bool all_cells) {
    Demand& demand = use(operand, user.significant());
    demand.narrow(user.valid);
    demand.is_mask |= user.is_mask;
    demand.is_id |= user.is_id;
    if (all_cells) demand.proven = std::min(demand.proven, user.proven);
  }

  void visit_cast(Expr node, Demand own) {
    if (node.type().cell() == ir::CellType::Float) own.seen = std::min(own.seen, kExactInFloat);
    pass(own, node[0], true);
  }

  void visit_reduce(Expr node, const Demand& own) {
    double count = 1;
    for (const std::string& name : node.names())
      count *=
          node[0].type().has_mapped(name) ? kLongestAxis : static_cast<double>(node[0].type().size_of(name));
    if (count == 1) {
      pass(own, node[0], true);
      return;
    }
    Demand& demand = use(node[0], kInfinity);
    const double terms = node.is(ir::Aggregator::Sum) ? count : 1;
    if (own.valid)
      demand.narrow(Interval{std::floor(own.valid->low / terms), std::floor(own.valid->high / terms)});
  }

  void visit_binary(Expr node, const Demand& own) {
    // On a scalar, wrapping around is a subtraction from it. Rows repeat a value as a product with ones.
    if (builder_.is_lossless(node) &&
        (node.is(BinaryOp::Sub) || (node.is(BinaryOp::Mul) && !node.type().is_dense()))) {
      pass(own, node[0], true);
      return;
    }
    if (node.is(BinaryOp::Fmod)) demands_[node[0]].is_id = true;
    for (const int side : {0, 1}) {
      if (!node[side].uses_features()) continue;
      const Expr other = node[1 - side];
      if (node.is(Kind::Binary) && is_comparison(node.binary_op()) && other.is(Kind::Number)) {
        use(node[side], std::fabs(other.number()) + 1).is_mask |= other.is_number(0) || other.is_number(1);
      } else if (!own.valid) {
        // A mask is subtracted from 1, or switches other values off.
        const bool is_masking = node.is(BinaryOp::Sub) ? side == 1 && other.is_number(1)
                                                       : node.is(BinaryOp::Mul) && other.uses_features();
        use(node[side], kInfinity).is_mask |= is_masking;
      } else {
        visit_index_arithmetic(node, side, own, *own.valid);
      }
    }
  }

  void visit_index_arithmetic(Expr node, int side, const Demand& own, const Interval& valid) {
    const std::optional<Interval> other = constant_interval(node[1 - side]);
    const bool subtracts = node.is(BinaryOp::Sub) && side == 0;
    if (other && (node.is(BinaryOp::Add) || subtracts)) {
      const Interval offset = subtracts ? Interval{-other->high, -other->low} : *other;
      const double slack = std::max(-offset.low, offset.high);
      pass({Interval{valid.low - offset.low, valid.high - offset.high}, false, own.is_id, own.proven + slack,
            own.seen + slack},
           node[side], true);
      return;
    }
    use(node[side], kInfinity).narrow(operand_interval(node, side, other, valid));
  }

  /// Values of one operand that keep the result valid. `other` has those of a constant beside it.
  std::optional<Interval> operand_interval(Expr node, int side, const std::optional<Interval>& other,
                                           const Interval& valid) const {
    const double middle = std::floor(valid.high / 2);
    switch (node.binary_op()) {
      case BinaryOp::Add: return Interval{std::ceil(valid.low / 2), middle};
      case BinaryOp::Sub:
        if (other) return Interval{other->high - valid.high, other->low - valid.low};
        return side == 0 ? Interval{middle, valid.high} : Interval{0, middle - std::max(valid.low, 0.0)};
      case BinaryOp::Mul:
        if (other && other->low > 0)
          return Interval{std::ceil(valid.low / other->high), std::floor(valid.high / other->high)};
        if (other) return Interval{0, std::floor(valid.high / std::max(other->high, 1.0))};
        // One of two inputs switches the other off. The second one does, unless the first is a known mask.
        if (side == (is_known_mask(node[0]) && !is_known_mask(node[1]) ? 0 : 1)) return Interval{0, 1};
        return Interval{std::max(valid.low, 0.0), valid.high};
      case BinaryOp::Div:
        if (side == 0 && other && other->low > 0)
          return Interval{valid.low * other->high, valid.high * other->low};
        return std::nullopt;
      case BinaryOp::Fmod: return side == 0 ? std::optional(before_remainder(valid, node[1])) : std::nullopt;
      case BinaryOp::Max:
      case BinaryOp::Min: return valid;
      default: return std::nullopt;
    }
  }

  bool is_known_mask(Expr value) const {
    while (value.is(Kind::CellCast) || value.is(Kind::Rename) || value.is(Kind::Generate) ||
           value.is(Kind::View) || value.is(Kind::Peek) || value.is(Kind::Reduce) ||
           value.is(Kind::Literal)) {
      value = value[0];
    }
    return value.is_truth() || masks_.contains(value);
  }

  /// Values of a lambda's arguments that keep its result valid.
  static std::optional<Interval> argument_interval(Expr body, const Interval& valid) {
    if (body.is(BinaryOp::Fmod)) return before_remainder(valid, body[1]);
    if (const std::optional<double> divisor = divisor_in(body))
      return Interval{std::max(valid.low, 0.0) * *divisor, ((valid.high + 1) * *divisor) - 1};
    // A selection often hands an index on.
    return body.is(Kind::If) || body.is(ir::UnaryOp::Floor) ? std::optional(valid) : std::nullopt;
  }

  void visit_other(Expr node, const Demand& own) {
    if (node.is(Kind::Map) && builder_.is_lossless(node)) {
      pass(own, node[0], true);
      return;
    }
    const bool is_lambda = node.is(Kind::Map) || node.is(Kind::Join);
    const bool hands_on =
        node.is(Kind::If) || node.is(Kind::Unary) || node.is(Kind::Rounding) || node.is(Kind::Compound);
    std::optional<Interval> valid = hands_on ? own.valid : std::nullopt;
    if (is_lambda && own.valid) valid = argument_interval(node.operands().back(), *own.valid);
    const bool is_id = is_lambda && contains(node.operands().back(), takes_digits);
    for (const Expr operand : node.operands()) {
      if (!operand.uses_features()) continue;
      Demand& demand = use(operand, kInfinity);
      demand.narrow(valid);
      demand.is_id |= is_id;
    }
  }

  const Builder& builder_;
  std::unordered_set<Expr> masks_;
  std::unordered_map<Expr, Demand> demands_;
};

Domain domain_of(const ir::Input& input, Analysis& analysis) {
  Demand all;
  for (const Expr feature : input.features) {
    const Demand& demand = analysis[feature];
    all.narrow(demand.valid);
    all.is_mask |= demand.is_mask;
    all.is_id |= demand.is_id;
    all.seen = std::max(all.seen, demand.significant());
    if (input.features.size() == 1) all.proven = demand.proven;
  }
  if (input.element_type == ElementType::Bool) return {Interval{0, 1}, 1};
  if (input.element_type == ElementType::String) return {};
  if (!all.valid && all.is_mask && !all.is_id && is_integer(input.element_type)) all.valid = Interval{0, 1};
  const Range type = input_range(input.element_type);
  if (all.valid) all.narrow(Interval{type.low, type.high});
  return {all.valid, all.seen, all.proven};
}

}  // namespace

Range input_range(ElementType type) {
  const Range all = Range::of(type);
  if (!is_integer(type)) return all;
  return Range::between(std::max(all.low, -kExactInDouble), std::min(all.high, kExactInDouble));
}

std::vector<Domain> input_domains(const std::vector<ir::Input>& inputs, std::span<const Expr> roots,
                                  const Builder& builder) {
  Analysis analysis(inputs, builder);
  const bool has_integers = std::ranges::any_of(inputs, is_integer, &ir::Input::element_type);
  if (has_integers || !builder.requirements().empty()) {
    std::vector<Expr> starts(roots.begin(), roots.end());
    for (const Expr root : roots) analysis[root].seen = kInfinity;
    for (const auto& [expression, range, is_certain] : builder.requirements()) {
      Demand& demand = analysis[expression];
      demand.narrow(Interval{range.low, range.high});
      // A negative index is valid too.
      if (is_certain) demand.proven = std::min(demand.proven, range.magnitude() + 1);
      starts.push_back(expression);
    }
    std::vector<Expr> nodes = ir::postorder(starts, &Expr::uses_features);
    std::ranges::reverse(nodes);
    for (const Expr node : nodes) {
      if (node.uses_features()) analysis.visit(node);
    }
  }
  std::vector<Domain> domains;
  domains.reserve(inputs.size());
  for (const ir::Input& input : inputs) domains.push_back(domain_of(input, analysis));
  return domains;
}

}  // namespace onnx2expr::graph
