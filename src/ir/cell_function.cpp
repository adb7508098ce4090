#include "ir/cell_function.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <unordered_map>

#include "ir/categories.hpp"
#include "ir/walk.hpp"

namespace onnx2expr::ir {
namespace {

/// Evaluation recurses, and repeats shared terms.
constexpr int kMaxDepth = 200;
constexpr std::int64_t kMaxTerms = 1 << 20;

bool is_operation(Expr node) {
  return node.is_scalar() && (node.is(Kind::Unary) || node.is(Kind::Binary) || node.is(Kind::If) ||
                              node.is(Kind::In) || node.is(Kind::Rounding));
}

bool is_feature_cell(Expr node) {
  if (!node.is(Kind::Peek)) return node.is(Kind::Feature) && node.is_scalar();
  return node.is_scalar() && node[0].is(Kind::Feature) &&
         std::ranges::all_of(node.operands().subspan(1), &Expr::is_known);
}

/// Integers that sort as the doubles do; the same function leads back.
std::int64_t in_order(std::int64_t bits) { return bits < 0 ? INT64_MIN - bits : bits; }

}  // namespace

std::optional<CellFunction> CellFunction::of(Expr scalar) {
  struct Known {
    std::size_t step = 0;
    int depth = 0;
    std::int64_t terms = 1;
  };
  CellFunction function;
  std::unordered_map<Expr, Known> known;
  for (const Expr node : postorder({&scalar, 1}, is_operation)) {
    Known result{.step = function.steps_.size()};
    Step& step = function.steps_.emplace_back(node);
    if (is_operation(node)) {
      for (const Expr operand : node.operands()) {
        const Known& part = known.at(operand);
        step.operands.push_back(part.step);
        result.depth = std::max(result.depth, part.depth + 1);
        result.terms += part.terms;
      }
      if (const auto set = as_category_set(node)) function.categories_.append_range(set->members);
    } else if (!node.is_known()) {
      if (function.source_ || !is_feature_cell(node)) return std::nullopt;
      function.source_ = node;
    }
    if (result.depth > kMaxDepth || result.terms > kMaxTerms) return std::nullopt;
    known[node] = result;
  }
  if (!function.source_) return std::nullopt;
  return function;
}

double CellFunction::evaluate(std::size_t position, double cell) const {
  const Step& step = steps_[position];
  const auto operand = [&](std::size_t i) { return evaluate(step.operands[i], cell); };
  switch (step.node.kind()) {
    case Kind::Number:
    case Kind::String: return step.node.number();
    case Kind::Unary: return apply(step.node.unary_op(), operand(0));
    case Kind::Binary: return apply(step.node.binary_op(), operand(0), operand(1));
    case Kind::Rounding: return static_cast<float>(operand(0));
    case Kind::If: return operand(operand(0) != 0 ? 1 : 2);
    case Kind::In:
      return std::ranges::contains(step.node.operands().subspan(1), operand(0), &Expr::number) ? 1 : 0;
    default: return cell;
  }
}

std::pair<double, double> bisect(double low, double high, const std::function<bool(double)>& test) {
  const auto number_at = [](std::int64_t place) { return std::bit_cast<double>(in_order(place)); };
  const bool at_low = test(low);
  std::int64_t first = in_order(std::bit_cast<std::int64_t>(low));
  std::int64_t last = in_order(std::bit_cast<std::int64_t>(high));
  while (first + 1 < last) {
    const std::int64_t middle = std::midpoint(first, last);
    (test(number_at(middle)) == at_low ? first : last) = middle;
  }
  return {number_at(first), number_at(last)};
}

}  // namespace onnx2expr::ir
