#include "verify/probe_values.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_set>

#include "ir/walk.hpp"

namespace onnx2expr::verify {
namespace {

using ir::Expr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The value that an input of this type would hold.
double as_stored(double value, ElementType type) {
  if (type == ElementType::Double) return value;
  if (type == ElementType::Float) return static_cast<float>(value);
  return Tensor::from_doubles(type, {}, {value}).at(0);
}

/// The cell's value at which the function passes the level.
std::optional<double> crossing(const ir::CellFunction& function, double level) {
  constexpr double kFar = 0x1p62;
  const auto is_above = [&](double cell) { return function(cell) > level; };
  if (is_above(-kFar) == is_above(kFar)) return std::nullopt;
  return ir::bisect(-kFar, kFar, is_above).second;
}

/// A scaler sends usual values to 0, and those one spread away to 1. A comparison turns at a usual value.
std::optional<Hint> hint_from(const ir::CellFunction& function) {
  constexpr double kSpreadOfAThreshold = 0.125;
  const std::vector<Expr>& known = function.categories();
  if (!known.empty() && known.front().is(ir::Kind::Number)) return Hint{known.front().number(), 0};
  const std::optional<double> center = crossing(function, 0);
  if (!center) return std::nullopt;
  const double edge = crossing(function, 1).value_or(*center * (1 + kSpreadOfAThreshold));
  const Hint hint{*center, std::fabs(edge - *center)};
  // Plain samples cover these.
  if (std::fabs(hint.center) < 2 && hint.spread < 4) return std::nullopt;
  return hint;
}

/// The steps that combine input cells, one by one, with constants. Users come before their operands.
std::vector<Expr> steps_with_constants(const ir::Program& program) {
  std::vector<Expr> roots;
  for (const ir::Output& output : program.outputs) roots.push_back(output.value);
  std::unordered_set<Expr> mixed;
  std::vector<Expr> steps;
  for (const Expr node : ir::postorder(roots, [](Expr node) {
         return !node.is(ir::Kind::If) && !node.is(ir::Kind::Forest) && !node.is(ir::Kind::Rounding);
       })) {
    if (!node.uses_features()) continue;
    if (node.uses_mapped()) {
      mixed.insert(node);
      continue;
    }
    const bool reduces = node.is(ir::Kind::Reduce) || node.is(ir::Kind::Extreme);
    const bool sums = node.is(ir::Kind::Contraction) || node.is(ir::Kind::Softmax) ||
                      (reduces && node[0].type().cell_count() > node.type().cell_count());
    if (sums || std::ranges::any_of(node.operands(), [&](Expr operand) { return mixed.contains(operand); })) {
      mixed.insert(node);
    } else if (node.is(ir::Kind::Binary) && node.is_closed() &&
               node[0].uses_features() != node[1].uses_features()) {
      // A matrix of weights says nothing about one cell, but a row of bucket edges does.
      const Expr cells = node[node[0].uses_features() ? 0 : 1];
      if (node.is_truth() || cells.type().cell_count() == node.type().cell_count()) steps.push_back(node);
    }
  }
  std::ranges::reverse(steps);
  return steps;
}

}  // namespace

ProbeValues::ProbeValues(const ir::Program& program) : program_(program) {
  for (std::size_t input = 0; input < program.inputs.size(); ++input) {
    std::int64_t offset = 0;
    for (const Expr feature : program.inputs[input].features)
      cells_.emplace(feature, InputCell{input, offset++});
  }
}

const std::optional<ProbeValues::Source>& ProbeValues::source_of(Expr feature) {
  const auto [entry, is_new] = sources_.try_emplace(feature);
  if (!is_new || feature.uses_mapped()) return entry->second;
  std::optional<ir::CellFunction> function = ir::CellFunction::of(reader_.cell(feature, 0));
  if (!function) return entry->second;

  const Expr source = function->source();
  const Expr input_feature = source.is(ir::Kind::Peek) ? source[0] : source;
  const auto first_cell = cells_.find(input_feature);
  if (first_cell == cells_.end()) return entry->second;
  std::int64_t offset = 0;
  for (int axis = 0; axis < input_feature.type().rank(); ++axis) {
    offset = offset * input_feature.type().dimensions()[axis].size +
             static_cast<std::int64_t>(source[axis + 1].number());
  }
  return entry->second =
             Source{{first_cell->second.input, first_cell->second.offset + offset}, std::move(*function)};
}

std::optional<InputCell> ProbeValues::cell_of(Expr feature) {
  return source_of(feature).transform([](const Source& source) { return source.cell; });
}

bool ProbeValues::is_categorical(Expr feature) {
  const std::optional<Source>& source = source_of(feature);
  if (!source || source->function.categories().empty()) return false;
  return std::ranges::all_of(source->function.categories(), [](Expr category) {
    return category.is(ir::Kind::Number) && category.number() == std::round(category.number());
  });
}

std::map<InputCell, std::vector<CellValue>> ProbeValues::categories_in(std::span<const Expr> nodes) {
  constexpr std::int64_t kMostCells = 1 << 12;
  std::map<InputCell, std::vector<CellValue>> by_cell;
  std::int64_t cells = 0;
  for (const Expr node : nodes) {
    if (node.uses_mapped()) continue;
    const bool is_test = node.is(ir::BinaryOp::Equal) || node.is(ir::Kind::In);
    const bool may_test = is_test || (node.is(ir::Kind::Map) && node.type().cell_count() == 1);
    if (!may_test || !node.is_closed() || node.type().cell_count() > kMostCells - cells) continue;
    cells += node.type().cell_count();
    for (std::int64_t offset = 0; offset < node.type().cell_count(); ++offset) {
      const std::optional<Source>& source = source_of(reader_.cell(node, offset));
      if (!source) continue;
      for (const Expr category : source->function.categories()) {
        const bool is_text = category.is(ir::Kind::String);
        if (is_text != (program_.inputs[source->cell.input].element_type == ElementType::String)) continue;
        by_cell[source->cell].push_back(
            {category.number(), is_text ? std::string_view(category.name()) : ""});
      }
    }
  }
  // A single one is a padding value, or the like.
  std::erase_if(by_cell, [](const auto& entry) {
    return std::ranges::adjacent_find(entry.second, std::not_equal_to(), &CellValue::number) ==
           entry.second.end();
  });
  return by_cell;
}

Hints ProbeValues::hints() {
  constexpr std::int64_t kMostCells = 1 << 14;
  Hints by_cell;
  std::unordered_set<Expr> covered;
  std::int64_t cells = 0;
  for (const Expr step : steps_with_constants(program_)) {
    bool is_understood = covered.contains(step);
    if (!is_understood && step.type().cell_count() <= kMostCells - cells) {
      cells += step.type().cell_count();
      for (std::int64_t offset = 0; offset < step.type().cell_count(); ++offset) {
        const std::optional<Source>& source = source_of(reader_.cell(step, offset));
        if (const auto hint = source ? hint_from(source->function) : std::nullopt) {
          by_cell[source->cell].push_back(*hint);
          is_understood = true;
        }
      }
    }
    // The shift of a scaler means little without the scale that follows it.
    if (is_understood) covered.insert(step.operands().begin(), step.operands().end());
  }
  return by_cell;
}

bool ProbeValues::is_below(const ir::Split& split, const CellValue& value) {
  const double feature = source_of(split.feature)->function(value.number);
  return std::isnan(feature) ? split.nan_is_less : feature < split.threshold;
}

std::vector<CellValue> ProbeValues::candidates(const ir::Split& split) {
  constexpr std::size_t kMostCategories = 256;
  const Source& source = *source_of(split.feature);
  const ir::Input& input = program_.inputs[source.cell.input];
  const bool holds_strings = input.element_type == ElementType::String;
  const double high = is_floating(input.element_type) ? kInfinity : 0x1p52;
  const double low = -high;
  const auto stored = [&](double number) { return CellValue{as_stored(number, input.element_type)}; };

  std::vector<CellValue> values;
  for (const Expr category : source.function.categories()) {
    if (category.is(ir::Kind::String) != holds_strings || values.size() >= kMostCategories) continue;
    if (holds_strings) {
      values.push_back({category.number(), category.name()});
    } else {
      values.append_range(std::vector{stored(category.number()), stored(category.number() + 1)});
    }
  }
  if (holds_strings) {
    constexpr std::string_view kUnknown = "unknown category";
    values.push_back({ir::string_value(kUnknown), kUnknown});
    return values;
  }

  const auto goes_below = [&](double number) { return is_below(split, stored(number)); };
  if (goes_below(low) != goes_below(high)) {
    const auto [before, after] = ir::bisect(low, high, goes_below);
    values.append_range(std::vector{stored(before), stored(after)});
  } else if (values.empty()) {
    // The split only tells numbers from missing values.
    values.push_back(stored(0));
    if (is_floating(input.element_type)) values.push_back({std::nan("")});
  }
  return values;
}

std::optional<CellValue> ProbeValues::aim_at(Expr condition, Aim aim, std::uint64_t pick) {
  const ir::Split split = *ir::as_split(condition);
  if (aim == Aim::Missing || aim == Aim::Infinite) {
    const ir::Input& input = program_.inputs[source_of(split.feature)->cell.input];
    if (!is_floating(input.element_type)) return std::nullopt;
    return CellValue{aim == Aim::Missing ? std::nan("") : (pick % 2 == 0 ? kInfinity : -kInfinity)};
  }
  const auto [entry, is_new] = sides_.try_emplace(condition);
  Sides& sides = entry->second;
  if (is_new) {
    for (const CellValue& value : candidates(split))
      (is_below(split, value) ? sides.below : sides.above).push_back(value);
  }
  const std::vector<CellValue>& choices = aim == Aim::Below ? sides.below : sides.above;
  if (choices.empty()) return std::nullopt;
  return choices[pick % choices.size()];
}

}  // namespace onnx2expr::verify
