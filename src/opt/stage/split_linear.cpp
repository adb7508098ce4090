#include <algorithm>

#include "eval/evaluator.hpp"
#include "ir/storable.hpp"
#include "ir/walk.hpp"
#include "opt/forms.hpp"
#include "opt/gather.hpp"
#include "opt/learned.hpp"
#include "opt/rules.hpp"
#include "opt/stage/parts.hpp"
#include "opt/view.hpp"

namespace onnx2expr::opt {
namespace {

/// How much larger the terms of a sum may get, and its rounding error with them.
constexpr double kMostGrowth = 16;
/// Keeps a proof over a whole table within memory.
constexpr std::int64_t kLargestProof = std::int64_t{1} << 25;
constexpr std::size_t kMostParts = 256;

struct Part {
  Expr input;
  Expr weights;
};

/// Whether the map of this part gets much cheaper once it stands alone.
bool gains_alone(Expr part, const Linear& linear) {
  if (part.when_known() < linear.input.when_known()) return true;
  if (ir::is_storable(part) && !ir::is_storable(linear.input)) return true;
  // A part that is the same for all rows.
  if (part.type().mapped_part().rank() < linear.input.type().mapped_part().rank()) return true;

  return repeated_part(part) && outside(linear.summed, repeated_part(part).type()).empty();
}

Expr unrepeated(Expr value) { return repeated_part(value) ? repeated_part(value) : value; }

/// Rows that several users share come under other names, as a view.
std::optional<Gather> rows_of(Expr value) {
  const auto view = as_view(value);
  if (!view || !view->source.is(Kind::Generate)) return as_gather(value);
  return as_gather(ir::generate(value.type(), ir::substitute_indices(view->source[0], address_of(*view))));
}

/// Whether more weights for the part leave its terms about as large as they are. That can be shown for the
/// rows of a constant table, by trying each.
bool has_room_for(const Part& part, Expr weights, const Names& summed) {
  const auto size = [](Expr value) { return ir::unary(UnaryOp::Fabs, value); };
  auto rows = rows_of(unrepeated(part.input));
  if (!rows || weights.type() != part.weights.type()) return false;
  rows->table = size(rows->table);
  const auto excess = rows->times(size(weights) - (size(part.weights) * kMostGrowth), summed);
  return excess && excess->table.type().cell_count() <= kLargestProof &&
         std::ranges::all_of(eval::evaluate(excess->table).to_doubles(),
                             [](double cell) { return cell <= 0; });
}

/// A * a + B * b + C * (a - b) is (A + C) * a + (B - C) * b. Where a and b are nearly equal, C * a and C * b
/// cancel, so their rounding must be lost in that of A * a and B * b.
void absorb_sums(std::vector<Part>& parts, const Names& summed) {
  for (auto part = parts.begin(); part != parts.end();) {
    const auto host = [&](std::size_t side) {
      return std::ranges::find_if(parts, [&](const Part& other) {
        return is_sum(part->input) && unrepeated(other.input) == unrepeated(part->input[side]) &&
               has_room_for(other, part->weights, summed);
      });
    };
    const auto left = host(0);
    const auto right = host(1);
    if (left == parts.end() || right == parts.end()) {
      ++part;
      continue;
    }
    left->weights = left->weights + part->weights;
    right->weights = ir::binary(part->input.binary_op(), right->weights, part->weights);
    part = parts.erase(part);
  }
}

/// A * d + B * (q * d) is (A + B * q) * d. `cost_of_each` is what one position along the dimension costs.
void absorb_products(std::vector<Part>& parts, const std::string& dimension, double cost_of_each,
                     const Site& site) {
  for (Part& host : parts) {
    for (Part& part : parts) {
      if (!host.input || !part.input || host.weights.type() != part.weights.type()) continue;
      const double saved = cost_of_each * static_cast<double>(part.input.type().size_of(dimension));
      if (const Expr weights = with_query_folded(part.weights, part.input, host.input, saved, site)) {
        host.weights = host.weights + weights;
        part = {};
      }
    }
  }
  std::erase_if(parts, [](const Part& part) { return !part.input; });
}

std::vector<Expr> concat_parts(Expr concat) {
  std::vector<Expr> parts;
  for (std::vector<Expr> pending{concat}; !pending.empty();) {
    const Expr part = pending.back();
    pending.pop_back();
    if (part.is(Kind::Concat) && part.name() == concat.name() && part.type().cell() == concat.type().cell() &&
        parts.size() + pending.size() < kMostParts) {
      pending.insert(pending.end(), {part[1], part[0]});
    } else {
      parts.push_back(part);
    }
  }
  return parts;
}

/// The parts side by side again, as one input with its weights.
Part joined(std::span<const Part> parts, const std::string& dimension, CellType cell) {
  if (parts.size() == 1) return parts[0];
  const Part left = joined(parts.first(parts.size() / 2), dimension, cell);
  const Part right = joined(parts.subspan(parts.size() / 2), dimension, cell);
  return {ir::cell_cast(ir::concat(left.input, right.input, dimension), cell),
          ir::cell_cast(ir::concat(left.weights, right.weights, dimension), cell)};
}

Expr over_concat(Expr value, const Linear& linear, const Site& site) {
  const std::string& dimension = linear.input.name();
  const CellType cell = linear.input.type().cell();
  std::vector<Part> parts;
  std::int64_t begin = 0;
  for (const Expr part : concat_parts(linear.input)) {
    const std::int64_t size = part.type().size_of(dimension);
    parts.push_back({part, slice(linear.weights, dimension, begin, size)});
    begin += size;
  }
  const double cost_of_each =
      site.target().least_cost(value) / static_cast<double>(linear.input.type().size_of(dimension));
  const auto stands_alone = [&](const Part& part) {
    const double share = cost_of_each * static_cast<double>(part.input.type().size_of(dimension));
    return (!value.type().is_dense() || share > 2 * site.target().cellwise_cost(value.type())) &&
           (gains_alone(part.input, linear) ||
            with_rows_folded({part.input, part.weights, linear.summed}, site));
  };
  // With round weights, the query's time and the document's may have to meet before any other term.
  if (!is_learned(linear)) return {};
  const std::size_t count = parts.size();
  if (site.may_round() && std::ranges::any_of(parts, stands_alone)) absorb_sums(parts, linear.summed);
  absorb_products(parts, dimension, cost_of_each, site);
  if (parts.size() == count && std::ranges::none_of(parts, stands_alone)) return {};

  std::vector<Part> alone;
  std::vector<Part> together;
  for (const Part& part : parts)
    (stands_alone(part) ? alone : together).push_back({in_cells(part.input, cell), part.weights});
  if (!together.empty()) alone.insert(alone.begin(), joined(together, dimension, cell));
  Expr sum;
  for (const auto& [input, weights] : alone) {
    const Expr term = sum_product(input, weights, linear.summed);
    sum = sum ? sum + term : term;
  }
  return broadcast(sum, value.type());
}

}  // namespace

Expr split_linear(Expr value, const Site& site) {
  const auto linear = as_linear(value);
  if (!linear || !value.uses_document() || !linear->weights.type().is_dense()) return {};
  const Expr input = linear->input;
  const bool sums_parts = input.is(Kind::Concat) && std::ranges::contains(linear->summed, input.name());
  return sums_parts ? over_concat(value, *linear, site) : Expr();
}

}  // namespace onnx2expr::opt
