#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "onnx/load/model.hpp"
#include "onnx/load/trainers/booster.hpp"

namespace onnx2expr::trainers {

/// The code of a value that a vocabulary lacks. Such a value counts as missing.
inline constexpr std::int32_t kUnknownCode = -1;

enum class Reading : std::uint8_t { Number, ZeroAsMissing, Category };

/// A feature, as some nodes read it.
struct Column {
  std::int32_t feature = 0;
  Reading reading = Reading::Number;

  auto operator<=>(const Column&) const = default;
};

using Attributes = decltype(load::Node::attributes);

struct EnsembleAttributes {
  /// What the operator's input must hold, as doubles.
  std::vector<Column> columns;
  Attributes attributes;
};

/// The trees and the margins as a TreeEnsembleRegressor, which alone has double thresholds and float leaves.
EnsembleAttributes ensemble_attributes(const Predictor& predictor);

}  // namespace onnx2expr::trainers
