#include "opt/index_formula.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "ir/walk.hpp"
#include "tensor/cells.hpp"

namespace onnx2expr::opt {
namespace {

constexpr std::int64_t kLargestTable = std::int64_t{1} << 24;
/// Vespa compiles each formula to machine code, which takes seconds for one with more branches.
constexpr std::int64_t kLargestBranchingTable = 2048;
constexpr std::size_t kMostTermsForOneDimension = 12;

Expr plus(Expr sum, Expr term) { return sum ? sum + term : term; }

/// Splits the steps along one axis into loops, taking each loop as long as it goes on.
std::vector<Term> terms_along(const IndexTable& table, const ir::Dimension& dimension, std::int64_t spacing) {
  const auto step_to = [&](std::int64_t position) {
    return table.values[position * spacing] - table.values[0];
  };
  std::vector<Term> terms;
  for (std::int64_t divisor = 1; divisor < dimension.size; divisor *= terms.back().size) {
    Term term{dimension.name, divisor, 2, step_to(divisor)};
    while (term.size * divisor < dimension.size && step_to(term.size * divisor) == term.size * term.stride)
      ++term.size;
    terms.push_back(std::move(term));
  }
  return terms;
}

std::optional<Strided> strides_in(const IndexTable& table) {
  Strided strided{.base = table.values[0]};
  const std::vector<std::int64_t> spacings = strides_of(table.domain.shape());
  std::vector<std::int64_t> predicted{strided.base};
  for (int axis = 0; axis < table.domain.rank(); ++axis) {
    const ir::Dimension& dimension = table.domain.dimensions()[axis];
    const std::vector<Term> terms = terms_along(table, dimension, spacings[axis]);
    if (terms.size() > kMostTermsForOneDimension) return std::nullopt;
    std::vector<std::int64_t> steps(dimension.size);
    for (const Term& term : terms) {
      for (std::int64_t i = 0; i < dimension.size; ++i)
        steps[i] += i / term.divisor % term.size * term.stride;
    }
    std::vector<std::int64_t> longer;
    longer.reserve(predicted.size() * steps.size());
    for (const std::int64_t start : predicted) {
      for (const std::int64_t step : steps) longer.push_back(start + step);
    }
    predicted = std::move(longer);
    strided.terms.append_range(terms);
  }
  if (predicted != table.values) return std::nullopt;
  return strided;
}

Expr formula_of(const Strided& strided, const Type& domain, ir::Pool& pool) {
  Expr sum;
  for (const Term& term : strided.terms) {
    if (term.stride == 0) continue;
    Expr digit = pool.index(term.dimension);
    if (term.divisor > 1) digit = ir::unary(UnaryOp::Floor, digit / static_cast<double>(term.divisor));
    if (term.divisor * term.size < domain.size_of(term.dimension))
      digit = digit % static_cast<double>(term.size);
    sum = plus(sum, term.stride == 1 ? digit : digit * static_cast<double>(term.stride));
  }
  return sum && strided.base == 0 ? sum : plus(sum, pool.number(static_cast<double>(strided.base)));
}

/// A balanced tree of ifs over the position, whose leaves are evenly spaced runs.
Expr branching_formula(Expr position, std::span<const std::int64_t> values, std::int64_t first) {
  const std::int64_t stride = values.size() > 1 ? values[1] - values[0] : 0;
  const auto breaks_run = [&](std::int64_t left, std::int64_t right) { return right - left != stride; };
  if (std::ranges::adjacent_find(values, breaks_run) == values.end()) {
    const auto base = static_cast<double>(values[0] - (first * stride));
    if (stride == 0) return position.pool().number(base);
    const Expr scaled = stride == 1 ? position : position * static_cast<double>(stride);
    return base == 0 ? scaled : scaled + base;
  }
  const std::int64_t half = std::ssize(values) / 2;
  const Expr is_low = ir::binary(BinaryOp::Less, position, static_cast<double>(first + half));
  const Expr low = branching_formula(position, values.first(half), first);
  return ir::if_else(is_low, low, branching_formula(position, values.subspan(half), first + half));
}

}  // namespace

bool IndexTable::is_within(std::int64_t size) const {
  return std::ranges::all_of(values, [&](std::int64_t value) { return value >= 0 && value < size; });
}

std::optional<IndexTable> tabulate(Expr index, const Type& domain) {
  if (index.uses_features()) return std::nullopt;
  ir::Dimensions used;
  for (const std::string& name : index.free_indices()) used.push_back({name, domain.size_of(name)});
  IndexTable table{Type(CellType::Double, std::move(used)), {}};
  if (table.domain.cell_count() > kLargestTable) return std::nullopt;
  if (index.is(Kind::Index)) {
    for (std::int64_t position = 0; position < table.domain.cell_count(); ++position)
      table.values.push_back(position);
    return table;
  }
  const std::vector<double> values = index.is(Kind::Number)
                                         ? std::vector{index.number()}
                                         : eval::evaluate(ir::generate(table.domain, index)).to_doubles();
  table.values.resize(values.size());
  // NaN and huge indices read no cell, just as -1 reads none.
  std::ranges::transform(values, table.values.begin(), [](double value) {
    return std::fabs(value) < 0x1p40 ? static_cast<std::int64_t>(value) : -1;
  });
  return table;
}

std::optional<Strided> as_strided(Expr index, const Type& domain) {
  const auto table = tabulate(index, domain);
  return table ? strides_in(*table) : std::nullopt;
}

std::optional<std::vector<Term>> moving_terms(Expr index, const Type& domain) {
  auto strided = as_strided(index, domain);
  if (!strided) return std::nullopt;
  std::erase_if(strided->terms, [](const Term& term) { return term.stride == 0; });
  return std::move(strided->terms);
}

Expr simplest_formula(Expr index, const IndexTable& table) {
  ir::Pool& pool = index.pool();
  if (const auto strided = strides_in(table)) return formula_of(*strided, table.domain, pool);
  const bool reads_tensors = !std::ranges::all_of(ir::postorder({&index, 1}), &Expr::is_scalar);
  if (!reads_tensors || std::ssize(table.values) > kLargestBranchingTable) {
    return index.is(UnaryOp::Floor) ? index : ir::unary(UnaryOp::Floor, ir::binary(BinaryOp::Max, index, 0));
  }
  Expr position;
  for (const auto& [name, size] : table.domain.dimensions()) {
    position = plus(position ? position * static_cast<double>(size) : Expr(), pool.index(name));
  }
  return ir::unary(UnaryOp::Floor, branching_formula(position, table.values, 0));
}

}  // namespace onnx2expr::opt
