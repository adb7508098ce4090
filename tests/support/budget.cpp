#include "support/budget.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "eval/evaluator.hpp"
#include "ir/definition.hpp"
#include "ir/rounding.hpp"
#include "ir/walk.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using ir::Aggregator;
using ir::BinaryOp;
using ir::CellType;
using ir::Expr;
using ir::Kind;
using ir::UnaryOp;

constexpr double kStepError = 1e-6;
constexpr double kActivationError = 4e-6;
/// Below this, floats lose their digits.
constexpr double kUnderflow = 0x1p-126;
constexpr double kDoubleStepError = 1e-15;
constexpr unsigned kMostDisturbedRuns = 64;
/// A few random runs do not reach the worst case.
constexpr double kBeyondRuns = 2;

Expr widened(Expr value) { return ir::cell_cast(value, CellType::Double); }
Expr size_of(Expr value) { return ir::unary(UnaryOp::Fabs, value); }
Expr differs(Expr left, auto right) { return ir::binary(BinaryOp::NotEqual, left, right); }

bool is_activation(Expr node) {
  return node.is(UnaryOp::Sigmoid) || node.is(UnaryOp::Tanh) || node.is(UnaryOp::Erf) ||
         node.is(UnaryOp::Elu) || node.is(UnaryOp::Exp);
}

bool computes_in_floats(Expr node) {
  const bool computes = node.is(Kind::Unary) || node.is(Kind::Binary) || node.is(Kind::Map) ||
                        node.is(Kind::Join) || node.is(Kind::Reduce) || node.is(Kind::CellCast);
  return computes && (node.is(Kind::Reduce) ? node[0] : node).type().cell() == CellType::Float;
}

/// 1 for each cell that is neither a whole number nor a multiple of 1/16.
Expr is_learned(Expr constant) { return differs(constant % 0.0625, 0); }

/// Writes a program again with doubles for floats. With a seed other than 0, it also disturbs it.
class InDoubles {
 public:
  explicit InDoubles(unsigned seed) : is_disturbed_(seed != 0), random_(seed) {}

  std::vector<Tensor> run(ir::Program program, std::span<const Tensor> inputs) {
    program.score = {};
    program.functions.clear();
    program.match_features.clear();
    program.replace_values(ir::by_definition);
    for (ir::Output& output : program.outputs) {
      if (!output.value || output.element_type == ElementType::String) continue;
      for (const Expr node : ir::postorder({&output.value, 1})) {
        if (!images_.contains(node)) images_.emplace(node, image_of(node));
      }
      output.value = images_.at(output.value);
      if (is_floating(output.element_type)) output.element_type = ElementType::Double;
    }
    return eval::Evaluator(program).run(inputs, 1).outputs;
  }

 private:
  Expr image_of(Expr node) {
    if (node.operands().empty()) return widened(node);
    const CellType cell = node.type().cell() == CellType::Float ? CellType::Double : node.type().cell();
    std::vector<Expr> operands;
    for (const Expr operand : node.operands()) {
      const bool is_rounded = node.is(Kind::Binary) && operand.is(Kind::Number) && cell != node.type().cell();
      operands.push_back(is_rounded ? ir::round_to_float(operand) : images_.at(operand));
    }
    if (node.is(Kind::Generate)) return widened(ir::generate(node.type().with_cell(cell), operands[0]));
    if (node.is(Kind::Literal)) return widened(ir::literal(node.type().with_cell(cell), operands));
    const Expr result = widened(node.is(Kind::CellCast) ? ir::cell_cast(operands[0], cell)
                                                        : ir::with_operands(node, operands));
    if (!is_disturbed_ || !node.is_closed()) return result;
    return in_any_order(node, computes_in_floats(node) ? disturbed(node, result) : result);
  }

  Expr disturbed(Expr node, Expr result) {
    if (is_activation(node)) {
      const Expr input = images_.at(node[0]);
      const Expr output = ir::unary(node.unary_op(), input * (noise(node, kActivationError) + 1));
      // Vespa's own elu is exp(x) - 1, which cancels near 0 even in doubles.
      const double least = node.is(UnaryOp::Elu) ? kDoubleStepError : kUnderflow;
      return (output * (noise(node, kActivationError) + 1)) + noise(node, least);
    }
    Expr rounds = result.is_scalar() ? node.pool().number(1)
                                     : differs(result, widened(ir::cell_cast(result, CellType::Float)));
    if (node.is(BinaryOp::Mul) || node.is(BinaryOp::Div)) {
      for (const Expr factor : node.operands()) {
        if (!factor.uses_features())
          rounds = ir::binary(BinaryOp::Or, rounds, is_learned(images_.at(factor)));
      }
    }
    if (node.is(BinaryOp::Add) || node.is(BinaryOp::Sub)) {
      // A term may be too small to leave a trace even in a double.
      const Expr least =
          ir::binary(BinaryOp::Min, size_of(images_.at(node[0])), size_of(images_.at(node[1])));
      const Expr is_lost =
          ir::binary(BinaryOp::Less, least, size_of(result) * kDoubleStepError) * differs(least, 0);
      rounds = ir::binary(BinaryOp::Or, rounds, is_lost);
    }
    return result * ((rounds * noise(node, kStepError)) + 1);
  }

  /// No engine promises an order for a sum of three terms or more.
  Expr in_any_order(Expr node, Expr result) {
    if (!node.is(Aggregator::Sum) && !node.is(Aggregator::Avg)) return result;
    const double error = node[0].type().cell() == CellType::Double ? kDoubleStepError : kStepError;
    const Expr terms = images_.at(node[0]);
    const Expr count = ir::reduce(differs(terms, 0), Aggregator::Sum, node.names());
    const Expr size = ir::reduce(size_of(terms), node.aggregator(), node.names());
    return result + (ir::binary(BinaryOp::Greater, count, 2) * size * noise(node, error));
  }

  /// For each cell, from half the size to all of it, with either sign.
  Expr noise(Expr node, double size) {
    Tensor cells(ElementType::Double, node.type().shape());
    for (double& cell : cells.mutable_cells<double>()) {
      const auto draw = random_();
      cell = size * (draw % 2 == 0 ? 1 : -1) * static_cast<double>(512 + (draw / 2 % 512)) / 1024;
    }
    return node.pool().constant(node.type().with_cell(CellType::Double), cells);
  }

  bool is_disturbed_;
  std::mt19937 random_;
  std::unordered_map<Expr, Expr> images_;
};

/// Infinite between a number and NaN.
double distance(double left, double right) {
  if (left == right || (std::isnan(left) && std::isnan(right))) return 0;
  return std::isnan(left - right) ? INFINITY : std::fabs(left - right);
}

/// The cells of all outputs, one output after the other.
std::vector<double> cells_of(const std::vector<Tensor>& outputs) {
  std::vector<double> cells;
  for (const Tensor& output : outputs) {
    if (output.element_type() != ElementType::String) cells.append_range(output.to_doubles());
  }
  return cells;
}

}  // namespace

std::string beyond_budget(const ir::Program& optimized, const ir::Program& plain,
                          std::span<const Tensor> inputs) {
  const std::vector<double> ours = cells_of(eval::Evaluator(optimized).run(inputs, 1).outputs);
  const std::vector<double> in_floats = cells_of(eval::Evaluator(plain).run(inputs, 1).outputs);
  const std::vector<double> exact = cells_of(InDoubles(0).run(plain, inputs));
  std::vector<double> spread(exact.size());
  const auto allowed = [&](std::size_t cell) {
    const double last_bits = std::isfinite(exact[cell]) ? kStepError * std::fabs(exact[cell]) : 0;
    return distance(in_floats[cell], exact[cell]) + (kBeyondRuns * spread[cell]) + last_bits + kUnderflow;
  };

  unsigned runs = 0;
  for (std::size_t cell = 0; cell < exact.size(); ++cell) {
    while (distance(ours.at(cell), exact[cell]) > allowed(cell)) {
      if (++runs > kMostDisturbedRuns) {
        return text("cell {} of the outputs is {}, against {} at -O0 and {} in doubles; it may be off by {}",
                    cell, ours[cell], in_floats[cell], exact[cell], allowed(cell));
      }
      const std::vector<double> disturbed = cells_of(InDoubles(runs).run(plain, inputs));
      for (std::size_t at = 0; at < exact.size(); ++at)
        spread[at] = std::max(spread[at], distance(disturbed[at], exact[at]));
    }
  }
  return "";
}

}  // namespace onnx2expr::testing
