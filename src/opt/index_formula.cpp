#include "opt/index_formula.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "ir/strides.hpp"

namespace onnx2expr::opt {
namespace {

constexpr std::int64_t kLargestTable = std::int64_t{1} << 24;
/// Vespa compiles each formula to machine code, which takes seconds for one with more branches.
constexpr std::int64_t kLargestBranchingTable = 2048;
constexpr std::size_t kMostTermsForOneDimension = 12;

Expr plus(Expr sum, Expr term) { return sum ? sum + term : term; }

std::optional<Strided> strides_in(const IndexTable& table) {
  const auto strides = ir::strides_in(table.values, table.domain.shape());
  if (!strides || strides->size() > kMostTermsForOneDimension * table.domain.rank()) return std::nullopt;
  Strided strided{.base = table.values[0]};
  for (const auto& [axis, divisor, size, stride] : *strides)
    strided.terms.push_back({table.domain.dimensions()[axis].name, divisor, size, stride});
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
  if (ir::is_formula(index) || std::ssize(table.values) > kLargestBranchingTable) {
    return index.is(UnaryOp::Floor) ? index : ir::unary(UnaryOp::Floor, ir::binary(BinaryOp::Max, index, 0));
  }
  Expr position;
  for (const auto& [name, size] : table.domain.dimensions()) {
    position = plus(position ? position * static_cast<double>(size) : Expr(), pool.index(name));
  }
  return ir::unary(UnaryOp::Floor, branching_formula(position, table.values, 0));
}

}  // namespace onnx2expr::opt
