#include "opt/masks/masked_reduction.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "ir/range.hpp"
#include "ir/rounding.hpp"
#include "ir/zero_test.hpp"
#include "opt/forms.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::opt {
namespace {

const ir::Input* input_behind(Expr value, std::span<const ir::Input> inputs) {
  const auto holds_it = [feature = feature_behind(value)](const ir::Input& input) {
    return std::ranges::contains(input.features, feature);
  };
  const auto input = std::ranges::find_if(inputs, holds_it);
  return input == inputs.end() ? nullptr : &*input;
}

/// The values that may be masks, each with a number that may mean "off".
std::vector<Padding> possible_masks(const RowGraph& graph, std::span<const ir::Input> inputs) {
  const auto is_vector = [](const Rows& rows) {
    return moving_names(rows.value.type()) == Names{rows.dimension};
  };
  std::vector<Padding> masks;
  std::vector<double> compared;
  for (const Rows& rows : graph | std::views::keys | std::views::filter(is_vector)) {
    if (is_list_of_tests(rows.value)) masks.append_range(std::vector<Padding>{{rows, 0}, {rows, 1}});
    if (!rows.value.is(Kind::Binary) || !rows.value.is_truth()) continue;
    for (const int side : {0, 1}) {
      const Expr operand = rows.value[side];
      // The padding of `ids != 1`, `ids > 0` and `ids >= 0`.
      if (operand.is(Kind::Number))
        compared.append_range(std::vector{operand.number(), operand.number() - 1});
      // Positions that are compared with a length.
      if (operand.is_scalar() && operand.uses_features() && !rows.value[1 - side].uses_features())
        masks.append_range(std::vector<Padding>{{rows, 0}, {rows, 1}});
    }
  }
  for (const Rows& rows : graph | std::views::keys | std::views::filter(is_vector)) {
    const ir::Input* input = input_behind(rows.value, inputs);
    if (input == nullptr) continue;
    for (const double number : is_mask(*input) ? std::vector{0.0, 1.0} : compared)
      masks.push_back({rows, ir::as_cell(number, rows.value.type().cell())});
  }
  return masks;
}

/// The labels that these parts of a concat read, if each is a row of one mapped value. That comes last.
std::optional<std::pair<Names, Expr>> as_mapped_rows(std::vector<Expr> parts) {
  Names labels;
  Expr source;
  while (!parts.empty()) {
    const Expr part = parts.back();
    parts.pop_back();
    if (part.is(Kind::Concat) || part.is(Kind::Rename) || part.is(Kind::CellCast) || part.is(Kind::View)) {
      parts.append_range(inputs_of(part));
      continue;
    }
    const bool is_row = part.is(Kind::Peek) && part[0].type().mapped_part().names() == part.names() &&
                        part.names().size() == 1 && part[1].is(Kind::Number);
    if (!is_row || (source && source != part[0])) return std::nullopt;
    source = part[0];
    labels.push_back(std::to_string(static_cast<std::int64_t>(part[1].number())));
  }
  const std::set<std::string> distinct(std::from_range, labels);
  return std::pair(Names(std::from_range, distinct), source);
}

/// Whether the mapped value has none of the labels, so that each of those rows reads as zeros.
Expr lacks_rows(const Names& labels, Expr source) {
  const Tensor ones =
      Tensor::from_doubles(ElementType::Float, {std::ssize(labels)}, std::vector(labels.size(), 1.0));
  const Type type = source.type().mapped_part().with_cell(CellType::Float);
  const Expr present = source * source.pool().constant(type, ones.labelled(labels));
  return ir::binary(BinaryOp::Equal, ir::reduce(present, Aggregator::Count, present.type().names()), 0);
}

/// The inputs through which the tail of the top varies. Users mostly pad those with zeros.
std::vector<Padding> varying_inputs(const Rows& top, const RowGraph& graph, const Tails& tails) {
  std::set<Rows> varying{top};
  std::vector<Padding> zeros;
  for (const auto& [rows, inputs] : graph | std::views::reverse) {
    if (!varying.contains(rows) || tails.of(rows).is_even) continue;
    if (inputs) {
      varying.insert_range(*inputs);
    } else if (feature_behind(rows.value) || as_mapped_rows({rows.value})) {
      zeros.push_back({rows, 0});
    }
  }
  return zeros;
}

bool is_softmax_along(const Rows& rows) {
  return rows.value.is(Kind::Softmax) && std::ranges::contains(rows.value.names(), rows.dimension);
}

}  // namespace

bool is_mask(const ir::Input& input) {
  const std::string name = lower_case(input.name);
  return (input.valid && input.valid->low == 0 && input.valid->high == 1) || name.contains("mask");
}

std::optional<MaskedReduction> MaskedReduction::find(const Rows& top, std::span<const ir::Input> inputs) {
  RowGraph graph = row_graph(top);
  for (const Padding& mask : possible_masks(graph, inputs)) {
    Tails tails(graph, {mask});
    if (!tails.masks_rows()) continue;
    std::vector<Padding> paddings{mask};
    paddings.append_range(varying_inputs(top, graph, tails));
    tails = Tails(graph, std::move(paddings));
    if (tails.of(top).is_even) return MaskedReduction(top, std::move(graph), std::move(tails), inputs);
  }
  return std::nullopt;
}

MaskedReduction::MaskedReduction(Rows top, RowGraph graph, Tails tails, std::span<const ir::Input> inputs)
    : top_(std::move(top)), graph_(std::move(graph)), tails_(std::move(tails)), inputs_(inputs) {}

bool MaskedReduction::weighs_tail(const Rows& rows) const {
  return is_softmax_along(rows) && tails_.of({rows.value[0], rows.dimension}).number != -ir::kInfinity;
}

bool MaskedReduction::is_tail_neutral() const {
  const std::optional<double> term = tails_.of(top_).number;
  if (!is_extreme(value())) return term == 0;
  return term == (value().aggregator() == Aggregator::Max ? -ir::kInfinity : ir::kInfinity);
}

Expr MaskedReduction::multiplicities(const Rows& rows, std::int64_t count) const {
  std::vector<double> cells(count, 1);
  cells.back() = static_cast<double>(row_count() - count + 1);
  const Type type(ir::decay(rows.value.type().cell()), {{rows.dimension, count}});
  return value().pool().constant(type, Tensor::from_doubles(ElementType::Double, {count}, cells));
}

std::map<Rows, Expr> MaskedReduction::steps_on_first(std::int64_t count) const {
  std::map<Rows, Expr> images;
  const auto cut = [&](const Rows& input) { return images.at(input); };
  for (const auto& [rows, inputs] : graph_) {
    // The query's work is done once for all branches, and a softmax needs all rows that differ.
    const bool is_sliced =
        !inputs || !rows.value.uses_document() || (is_softmax_along(rows) && !tails_.of(rows).is_even);
    Expr image = is_sliced ? first_rows(rows, count) : with_rows(rows, count, cut);
    if (!is_sliced && weighs_tail(rows))
      image = image / sum_product(image, multiplicities(rows, count), rows.value.names());
    images[rows] = image;
  }
  return images;
}

Expr MaskedReduction::on_first(std::int64_t count) const {
  const Expr plain = steps_on_first(count).at(top_);
  if (is_extreme(value()) || is_tail_neutral()) return plain;

  std::vector<Expr> factors = inputs_of(plain);
  Expr& weighed = *std::ranges::min_element(factors, {}, [&](Expr factor) {
    return factor.type().has(top_.dimension) ? factor.type().cell_count() : INT64_MAX;
  });
  weighed = weighed * multiplicities({weighed, top_.dimension}, count);
  if (!value().is(Aggregator::Avg)) return with_inputs(plain, factors);
  const std::int64_t terms = value()[0].type().cell_count() / value().type().cell_count();
  return ir::reduce(weighed, Aggregator::Sum, value().names()) / static_cast<double>(terms);
}

std::int64_t MaskedReduction::tail_after(std::int64_t count) const {
  const auto has_share = [&](const auto& entry) { return entry.second && weighs_tail(entry.first); };
  const bool needs_stand_in = !is_tail_neutral() || std::ranges::any_of(graph_, has_share);
  return needs_stand_in && count < row_count() ? count - 1 : count;
}

Expr MaskedReduction::is_padded(const Padding& padding, std::int64_t begin, std::int64_t end) const {
  const auto& [rows, number] = padding;
  if (as_mapped_rows({rows.value}))
    return std::apply(lacks_rows, *as_mapped_rows(parts_between(rows, begin, end)));

  Expr rest = slice(rows.value, rows.dimension, begin, end - begin);
  if (number != 0) rest = rest - number;
  // The smallest number of such cells then has a square above 0.
  const ir::Input* input = input_behind(rows.value, inputs_);
  if (input != nullptr && is_floating(input->element_type))
    rest = rest * (rest.type().cell() == CellType::Double ? 1e200 : 1e30);
  return is_all_zeros(rest);
}

Expr MaskedReduction::mask_allows_first(std::int64_t count) const {
  return is_padded(mask(), tail_after(count), row_count());
}

Expr MaskedReduction::may_use_first(std::int64_t count, std::int64_t longer) const {
  std::vector<Expr> tests;
  for (const Padding& padding : tails_.paddings()) {
    // A document whose padding is not zeros mostly shows that in its last rows, and is spared the long test.
    const bool is_wide =
        padding.rows.value.type().cell_count() > row_count() && feature_behind(padding.rows.value);
    if (is_wide && longer == row_count()) tests.push_back(is_padded(padding, longer - 2, longer));
    tests.push_back(is_padded(padding, tail_after(count), tail_after(longer)));
  }
  // Unlike `&&`, a conditional leaves out the later tests.
  return *std::ranges::fold_right_last(
      tests, [](Expr test, Expr later) { return ir::if_else(test, later, test.pool().number(0)); });
}

}  // namespace onnx2expr::opt
