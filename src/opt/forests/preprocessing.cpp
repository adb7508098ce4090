#include <array>
#include <cmath>
#include <optional>

#include "ir/build.hpp"
#include "ir/cell_function.hpp"
#include "ir/cell_reader.hpp"
#include "ir/range.hpp"
#include "ir/rounding.hpp"
#include "opt/forests/rewrites.hpp"
#include "opt/forms.hpp"

namespace onnx2expr::opt {
namespace {

using ir::kInfinity;

/// The operand of a step that keeps or reverses the order of numbers, and makes no NaN; else nothing.
Expr monotone_operand(Expr step) {
  if (step.is(Kind::Rounding) || step.is(ir::UnaryOp::Neg)) return step[0];
  if (step.is(Kind::If)) {
    const bool imputes = step[0].is(ir::UnaryOp::IsNan) && step[0][0] == step[2] && step[1].is(Kind::Number);
    return imputes ? step[2] : Expr();
  }
  if (!step.is(Kind::Binary) || !step[1].is(Kind::Number) || !std::isfinite(step[1].number())) return {};

  const bool scales = (step.is(BinaryOp::Mul) || step.is(BinaryOp::Div)) && step[1].number() != 0;
  return is_sum(step) || scales ? step[0] : Expr();
}

/// A feature that is a monotone function of one input cell's float value.
struct Preprocessed {
  ir::CellFunction function;
  Expr raw;
};

class Folder {
 public:
  Expr fold(Expr node, Expr below, Expr above) {
    const ir::Split split = *ir::as_split(node[0]);
    const auto [feature, is_new_feature] = features_.try_emplace(split.feature);
    if (is_new_feature) feature->second = as_preprocessed(split.feature);
    if (!feature->second) return with_operands(node, std::array{node[0], below, above});

    const auto [entry, is_new] = moved_.try_emplace(node[0]);
    if (is_new) entry->second = move(split, *feature->second);
    const Moved& moved = entry->second;
    return ir::branch(moved.split, moved.first_is_below ? below : above,
                      moved.second_is_below ? below : above);
  }

 private:
  /// A split on the raw value, and which of the old branches each of its own is.
  struct Moved {
    ir::Split split;
    bool first_is_below = false;
    bool second_is_below = false;
  };

  std::optional<Preprocessed> as_preprocessed(Expr feature) {
    Expr step = reader_.cell(feature, 0);
    std::optional<ir::CellFunction> function = ir::CellFunction::of(step);
    if (!function) return std::nullopt;
    const Expr raw = round_to_float(function->source());
    while (step && step != raw) step = monotone_operand(step);
    if (!step || feature == raw) return std::nullopt;
    return Preprocessed{std::move(*function), raw};
  }

  static Moved move(const ir::Split& split, const Preprocessed& feature) {
    const auto goes_below = [&](double raw) {
      const double value = feature.function(static_cast<float>(raw));
      return std::isnan(value) ? split.nan_is_less : value < split.threshold;
    };
    const bool at_bottom = goes_below(-kInfinity);
    const bool at_top = goes_below(kInfinity);
    const bool when_missing = goes_below(std::nan(""));
    if (at_bottom == at_top) return {{feature.raw, -kInfinity, true}, when_missing, at_top};
    const double threshold = static_cast<float>(ir::bisect(-kInfinity, kInfinity, goes_below).second);
    return {{feature.raw, threshold, when_missing == at_bottom}, at_bottom, at_top};
  }

  ir::CellReader reader_ = ir::CellReader::down_to_features();
  std::unordered_map<Expr, std::optional<Preprocessed>> features_;
  std::unordered_map<Expr, Moved> moved_;
};

}  // namespace

Trees fold_preprocessing(const Trees& trees) {
  Folder folder;
  return ir::rebuild_trees(
      trees, [&](Expr node, Expr below, Expr above) { return folder.fold(node, below, above); });
}

}  // namespace onnx2expr::opt
