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

std::vector<double> cells_in_any_order(Expr constant) {
  constant = unrenamed(constant);
  return (constant.is(Kind::Constant) ? constant.value() : eval::evaluate(constant)).to_doubles();
}

bool has_moderate_size(std::span<const double> cells) {
  const auto exceeds = [](double limit) { return [=](double cell) { return std::fabs(cell) > limit; }; };
  return std::ranges::any_of(cells, exceeds(1e-12)) && std::ranges::none_of(cells, exceeds(1e12));
}

/// One short weight among many comes about by chance.
bool may_be_exact(std::span<const double> sum) {
  const auto round = std::ranges::count_if(sum, is_round);
  return std::ranges::any_of(sum, is_whole) ||
         (round > 0 && 2 * round >= std::ssize(sum) - std::ranges::count(sum, 0.0));
}

/// The weights of each sum, one sum after the other.
std::vector<double> cells_by_sum(Expr weights, const Names& summed) {
  Names names = weights.type().names();
  for (std::string& name : names) name.insert(0, std::ranges::contains(summed, name) ? "inner_" : "apart_");
  return eval::evaluate(expr::rename_all(weights, names)).to_doubles();
}

}  // namespace

bool is_round(double number) {
  return is_whole(number) || (number != 0 && (std::bit_cast<std::uint64_t>(number) & kLowBits) == 0);
}

bool has_round_cell(Expr constant) { return std::ranges::any_of(cells_in_any_order(constant), is_round); }

bool are_learned(Expr weights, const Names& summed) {
  if (weights.uses_features()) return false;
  const std::vector<double> cells = cells_in_any_order(weights);
  if (!has_moderate_size(cells)) return false;
  if (std::ranges::none_of(cells, is_round)) return true;
  const std::int64_t terms = weights.type().cell_count() / weights.type().without(summed).cell_count();
  return std::ranges::none_of(cells_by_sum(weights, summed) | std::views::chunk(terms), may_be_exact);
}

bool has_moderate_size(Expr constant) { return has_moderate_size(cells_in_any_order(constant)); }

}  // namespace onnx2expr::opt
