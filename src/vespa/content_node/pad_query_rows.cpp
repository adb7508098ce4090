#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <utility>
#include <vector>

#include "vespa/content_node/rules.hpp"

namespace onnx2expr::vespa {
namespace {

constexpr std::array<std::int64_t, 3> kLengths{16, 32, 128};
/// Narrower work on each row is one fast instruction as it stands.
constexpr std::int64_t kFewestCellsInRow = 8;
/// No lowering uses these.
constexpr const char* kLabels = "label";
constexpr const char* kPlaces = "place";

bool is_mapped(Expr value) { return !value.type().is_dense(); }
Expr count_of(Expr value) { return ir::reduce(value, Aggregator::Count, value.type().names()); }

Expr by_label(Expr rows) { return ir::rename(rows, {{rows.type().mapped_part().names().front(), kLabels}}); }

Expr ones_of(Expr rows) {
  return (rows.type().rank() == 1 ? ir::map : ir::map_subspaces)(by_label(rows), rows.pool().number(1));
}

/// Whether it reads its operands row by row, or reduces them, so that it can do the same with dense ones.
bool is_step(Expr value) {
  if (value.is(Kind::Peek)) return within(value.names(), value[0].type().mapped_part()).empty();
  if (value.is(Kind::Reduce))
    return value.is(Aggregator::Sum) || value.is(Aggregator::Max) || value.is(Aggregator::Min);
  return is_cellwise(value) || value.is(Kind::Rename) || value.is(Kind::Concat) || value.is(Kind::If) ||
         value.is(Kind::Contraction) || value.is(Kind::Extreme) || value.is(Kind::Softmax);
}

/// The work on mapped values that ends in one dense value.
class Region {
 public:
  /// `copies` gets each step with each of its dense forms.
  Region(Expr end, std::vector<std::pair<Expr, Expr>>& copies) : end_(end), copies_(copies) {
    const auto is_inside = [&](Expr value) {
      return value == end || (is_mapped(value) && (value.uses_document() || value.is(Kind::Rename)));
    };
    for (const Expr value : ir::postorder({&end, 1}, is_inside)) {
      if (is_inside(value)) steps_.push_back(value);
      if (!is_inside(value) && is_mapped(value)) rows_.push_back(value);
    }
  }

  bool gains() const {
    const auto is_wide = [](Expr step) {
      return is_mapped(step) && step.uses_document() && step.type().dense_cell_count() >= kFewestCellsInRow;
    };
    const auto is_list = [](Expr rows) {
      return rows.uses_features() && rows.type().mapped_part().rank() == 1 &&
             rows.type().cell() <= CellType::Float;
    };
    return std::ranges::all_of(steps_, is_step) && std::ranges::any_of(steps_, is_wide) &&
           std::ranges::all_of(rows_, is_list);
  }

  Expr padded() const {
    const Expr first = ones_of(rows_.front());
    const Expr length = count_of(first);
    Expr suits = ir::binary(BinaryOp::Greater, length, 0);
    for (const Expr rows : rows_) {
      // Padding multiplies each row by zeros.
      const Expr total = ir::unary(UnaryOp::Fabs, ir::reduce(rows, Aggregator::Sum, rows.type().names()));
      suits = suits * ir::binary(BinaryOp::Less, total, INFINITY);
      if (rows == rows_.front()) continue;
      suits = suits * ir::binary(BinaryOp::Equal, count_of(ones_of(rows)), length) *
              ir::binary(BinaryOp::Equal, count_of(ones_of(rows) * first), length);
    }
    const Expr needed = ir::if_else(suits, length, length.pool().number(INFINITY));
    Expr result = end_;
    for (const std::int64_t size : kLengths | std::views::reverse)
      result = ir::if_else(ir::binary(BinaryOp::LessEqual, needed, static_cast<double>(size)),
                           at_size(size, first), result);
    return result;
  }

 private:
  Expr at_size(std::int64_t size, Expr ones) const {
    ir::Pool& pool = end_.pool();
    const Expr places = ir::generate(Type(CellType::Float, {{kPlaces, size}}), pool.index(kPlaces));
    const Expr is_row = ir::binary(BinaryOp::Less, places, count_of(ones));
    // The rows may come in any order, as long as it is the same for all.
    const Expr is_at = ir::binary(BinaryOp::Equal, ir::cell_order(ones, Aggregator::Min), places);
    Images images;
    for (const Expr rows : rows_) {
      const Expr dense = ir::contraction(by_label(rows), ir::cell_cast(is_at, rows.type().cell()), {kLabels});
      images[rows] = ir::rename(dense, {{kPlaces, rows.type().mapped_part().names().front()}});
    }
    const auto masked = [&](Expr input, Expr step) {
      if (!is_mapped(input)) return input;
      Expr cells = images.at(input);
      const Expr choice = ir::if_else(pool.parameter(1), pool.parameter(0), pool.number(filler_for(step)));
      for (const std::string& name : within(step.names(), input.type().mapped_part()))
        cells = ir::join(cells, ir::rename_all(is_row, {name}), choice);
      return cells;
    };
    for (const Expr step : steps_) {
      const bool reduces = step.is(Kind::Reduce) || (step.is_composite() && !step.is(Kind::Compound));
      // The factors of a sum of products are masked apart, so that it stays one instruction.
      const bool is_product =
          step.is(Aggregator::Sum) && step[0].is(BinaryOp::Mul) && std::ranges::contains(steps_, step[0]);
      std::vector<Expr> inputs = inputs_of(is_product ? step[0] : step);
      for (Expr& input : inputs)
        input = reduces ? masked(input, step) : is_mapped(input) ? images.at(input) : input;
      images[step] =
          is_product ? ir::contraction(inputs[0], inputs[1], step.names()) : with_inputs(step, inputs);
      copies_.emplace_back(step, images[step]);
    }
    return images.at(end_);
  }

  static double filler_for(Expr step) {
    if (step.is(Kind::Contraction) || step.is(Aggregator::Sum)) return 0;
    return step.is(Kind::Softmax) || step.aggregator() == Aggregator::Max ? -INFINITY : INFINITY;
  }

  Expr end_;
  std::vector<std::pair<Expr, Expr>>& copies_;
  /// Each after its inputs.
  std::vector<Expr> steps_;
  /// The query's mapped values that they read.
  std::vector<Expr> rows_;
};

}  // namespace

void pad_query_rows(Dataflow& flow, const Target& /*target*/) {
  const std::vector<Expr> roots = flow.root_values();
  if (std::ranges::none_of(roots, &Expr::uses_mapped)) return;
  const std::vector<Expr> order = schedule(roots);
  Images images;
  std::vector<std::pair<Expr, Expr>> copies;
  for (const Expr value : order) {
    std::vector<Expr> inputs = inputs_of(value);
    for (Expr& input : inputs) input = images.at(input);
    const Expr image = with_inputs(value, inputs);
    const bool is_end = !is_mapped(image) && image.uses_document() && ir::meets_mapped(image);
    images[value] = is_end && Region(image, copies).gains() ? Region(image, copies).padded() : image;
  }
  adopt(flow, order, images, [&](Expr root) { return images.at(root); });
  for (const auto& [step, copy] : copies) {
    if (flow.origins.contains(step.id())) flow.origins.emplace(copy.id(), flow.origins.at(step.id()));
  }
}

}  // namespace onnx2expr::vespa
