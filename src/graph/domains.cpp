#include "graph/domains.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "eval/evaluator.hpp"
#include "expr/walk.hpp"
#include "graph/value_state.hpp"

namespace onnx2expr::graph {
namespace {

using expr::BinaryOp;
using expr::Interval;
using expr::Kind;

constexpr std::int64_t kMaxOffsetCells = 1 << 16;

/// What is known of one expression's cells, from its uses.
struct Facts {
  void narrow(const std::optional<Interval>& other) {
    if (!other) return;
    const Interval both =
        valid ? Interval{std::max(valid->low, other->low), std::min(valid->high, other->high)} : *other;
    if (both.low <= both.high) valid = both;
  }
  double significant() const { return std::min(proven, seen); }

  std::optional<Interval> valid;
  bool is_mask = false;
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

/// Passes facts from each expression to its operands, users first.
class Analysis {
 public:
  explicit Analysis(const Builder& builder) : builder_(builder) {}

  Facts& operator[](Expr node) { return facts_[node]; }

  void visit(Expr node) {
    const Facts own = facts_[node];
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
        pass(own, node[0], node[0].type().cell_count() == 1);
        for (const Expr index : node.operands().subspan(1)) use(index, kInfinity);
        break;
      case Kind::Reduce: visit_reduce(node, own); break;
      case Kind::Binary: visit_binary(node, own); break;
      default: visit_other(node, own);
    }
    if (node.is(Kind::Generate) && node[0].is(Kind::Peek) && builder_.is_lossless(node))
      pass(own, node[0][0], true);
  }

 private:
  Facts& use(Expr operand, double seen) {
    Facts& facts = facts_[operand];
    facts.seen = std::max(facts.seen, seen);
    return facts;
  }

  /// The operand's cells become the user's unchanged: all of them, or only some.
  void pass(const Facts& user, Expr operand, bool all_cells) {
    Facts& facts = use(operand, user.significant());
    facts.narrow(user.valid);
    facts.is_mask |= user.is_mask;
    if (all_cells) facts.proven = std::min(facts.proven, user.proven);
  }

  void visit_cast(Expr node, Facts own) {
    if (node.type().cell() == expr::CellType::Float) own.seen = std::min(own.seen, kExactInFloat);
    pass(own, node[0], true);
  }

  void visit_reduce(Expr node, const Facts& own) {
    const double count =
        static_cast<double>(node[0].type().cell_count()) / static_cast<double>(node.type().cell_count());
    if (count == 1) {
      pass(own, node[0], true);
      return;
    }
    Facts& facts = use(node[0], kInfinity);
    const double terms = node.is(expr::Aggregator::Sum) ? count : 1;
    if (own.valid)
      facts.narrow(Interval{std::floor(own.valid->low / terms), std::floor(own.valid->high / terms)});
  }

  void visit_binary(Expr node, const Facts& own) {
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

  void visit_index_arithmetic(Expr node, int side, const Facts& own, const Interval& valid) {
    const std::optional<Interval> other = constant_interval(node[1 - side]);
    const bool subtracts = node.is(BinaryOp::Sub) && side == 0;
    if (other && (node.is(BinaryOp::Add) || subtracts)) {
      const Interval offset = subtracts ? Interval{-other->high, -other->low} : *other;
      const double slack = std::max(-offset.low, offset.high);
      pass({Interval{valid.low - offset.low, valid.high - offset.high}, false, own.proven + slack,
            own.seen + slack},
           node[side], true);
      return;
    }
    Facts& facts = use(node[side], kInfinity);
    if (node.is(BinaryOp::Add)) {
      facts.narrow(Interval{std::ceil(valid.low / 2), std::floor(valid.high / 2)});
    } else if (node.is(BinaryOp::Mul) && other && other->low > 0) {
      facts.narrow(Interval{std::ceil(valid.low / other->low), std::floor(valid.high / other->high)});
    } else if (node.is(BinaryOp::Mul) || node.is(BinaryOp::Max) || node.is(BinaryOp::Min) ||
               node.is(BinaryOp::Fmod)) {
      facts.narrow(valid);
    }
  }

  void visit_other(Expr node, const Facts& own) {
    if (node.is(Kind::Map) && builder_.is_lossless(node)) {
      pass(own, node[0], true);
      return;
    }
    // A selection, or a lambda on scalars, often hands an index on.
    const bool may_select =
        node.is(Kind::Map) || node.is(Kind::Join) || node.is(Kind::If) || node.is(Kind::Unary);
    for (const Expr operand : node.operands()) {
      if (operand.uses_features()) use(operand, kInfinity).narrow(may_select ? own.valid : std::nullopt);
    }
  }

  const Builder& builder_;
  std::unordered_map<Expr, Facts> facts_;
};

Domain domain_of(const expr::Input& input, Analysis& analysis) {
  Facts all;
  for (const Expr feature : input.features) {
    const Facts& facts = analysis[feature];
    all.narrow(facts.valid);
    all.is_mask |= facts.is_mask;
    all.seen = std::max(all.seen, facts.significant());
  }
  if (input.element_type == ElementType::Bool) return {Interval{0, 1}, 1};
  if (input.element_type == ElementType::String) return {};
  if (!all.valid && all.is_mask && is_integer(input.element_type)) all.valid = Interval{0, 1};
  const Range type = Range::of(input.element_type);
  if (all.valid) all.narrow(Interval{type.low, type.high});
  return {all.valid, all.seen};
}

}  // namespace

std::vector<Domain> input_domains(const std::vector<expr::Input>& inputs, std::span<const Expr> roots,
                                  const Builder& builder) {
  Analysis analysis(builder);
  const bool has_integers = std::ranges::any_of(inputs, is_integer, &expr::Input::element_type);
  if (has_integers || !builder.requirements().empty()) {
    std::vector<Expr> starts(roots.begin(), roots.end());
    for (const Expr root : roots) analysis[root].seen = kInfinity;
    for (const auto& [expression, range, is_certain] : builder.requirements()) {
      Facts& facts = analysis[expression];
      facts.narrow(Interval{range.low, range.high});
      // A negative index is valid too.
      if (is_certain) facts.proven = std::min(facts.proven, range.magnitude() + 1);
      starts.push_back(expression);
    }
    std::vector<Expr> nodes = expr::postorder(starts, &Expr::uses_features);
    std::ranges::reverse(nodes);
    for (const Expr node : nodes) {
      if (node.uses_features()) analysis.visit(node);
    }
  }
  std::vector<Domain> domains;
  domains.reserve(inputs.size());
  for (const expr::Input& input : inputs) domains.push_back(domain_of(input, analysis));
  return domains;
}

}  // namespace onnx2expr::graph
