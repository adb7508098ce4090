#include "opt/learned.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "eval/evaluator.hpp"

namespace onnx2expr::opt {
namespace {

/// All but the first three significant bits of a double.
constexpr std::uint64_t kLowBits = (std::uint64_t{1} << 50) - 1;

bool is_whole(double number) { return std::fabs(number) >= 1 && number == std::trunc(number); }

bool is_moderate_cell(double cell) { return cell == 0 || (std::fabs(cell) > 1e-8 && std::fabs(cell) < 1e8); }

struct Census {
  std::int64_t zeros = 0;
  std::int64_t round = 0;
  std::int64_t whole = 0;
  float largest = 0;

  bool has_moderate_size() const { return largest > 1e-12 && largest < 1e12; }
};

/// Large weights are asked about in each round, so the pool remembers.
const Census& census_of(Expr constant) {
  constant = unrenamed(constant);
  const auto [entry, is_new] = constant.pool().memo<std::unordered_map<Expr, Census>>().try_emplace(constant);
  Census& census = entry->second;
  if (!is_new) return census;
  Tensor cells = constant.is(Kind::Constant) ? constant.value() : eval::evaluate(constant);
  if (cells.element_type() != ElementType::Float) cells = cells.cast(ElementType::Float);
  for (const float cell : cells.cells<float>()) {
    census.largest = std::max(census.largest, std::fabs(cell));
    if (cell == 0) ++census.zeros;
    if (!is_round(cell)) continue;
    ++census.round;
    if (is_whole(cell)) ++census.whole;
  }
  return census;
}

/// One short weight among many comes about by chance.
bool is_half_round(std::span<const double> sum) {
  const auto round = std::ranges::count_if(sum, is_round);
  return round > 0 && 2 * round >= std::ssize(sum) - std::ranges::count(sum, 0.0);
}

/// The weights of each sum, one sum after the other.
std::vector<double> cells_by_sum(Expr weights, const Names& summed) {
  Names names = weights.type().names();
  for (std::string& name : names) name.insert(0, std::ranges::contains(summed, name) ? "inner_" : "apart_");
  return eval::evaluate(ir::rename_all(weights, names)).to_doubles();
}

}  // namespace

bool is_round(double number) {
  return is_whole(number) || (number != 0 && (std::bit_cast<std::uint64_t>(number) & kLowBits) == 0);
}

bool has_round_cell(Expr constant) { return census_of(constant).round > 0; }

bool are_learned(Expr weights, const Names& summed) {
  if (weights.uses_features()) {
    // Learned weights that the query has been folded into.
    const auto is_constant_and_learned = [&](Expr part) {
      return !part.uses_features() && are_learned(part, summed);
    };
    const bool has_rows_folded = weights.is(BinaryOp::Mul) && weights.type() != weights[1].type();
    return !weights.uses_document() && (is_sum(weights) || has_rows_folded) &&
           std::ranges::any_of(weights.operands(), is_constant_and_learned);
  }
  if (!weights.type().is_dense()) return false;
  const Census census = census_of(weights);
  if (!census.has_moderate_size() || census.whole > 0) return false;
  const std::int64_t terms = weights.type().cell_count() / weights.type().without(summed).cell_count();
  if (census.round == 0 || 2 * census.round < terms - census.zeros) return true;
  return std::ranges::none_of(cells_by_sum(weights, summed) | std::views::chunk(terms), is_half_round);
}

bool is_moderate(Expr constant) {
  constant = unrenamed(constant);
  if (constant.is(Kind::Number)) return is_moderate_cell(constant.number());
  return constant.is(Kind::Constant) && std::ranges::all_of(constant.value().to_doubles(), is_moderate_cell);
}

bool has_moderate_size(Expr constant) { return census_of(constant).has_moderate_size(); }

}  // namespace onnx2expr::opt
