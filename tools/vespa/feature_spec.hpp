// Seeded values for a feature, from a short description.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "rank_program.hpp"

namespace onnx2expr::in_vespa {

struct FeatureSpec {
  std::string type;
  /// The cells are integers below this. Otherwise they are in (-1, 1).
  std::optional<double> integers_below;
  /// The rows of a mapped type.
  std::size_t rows = 1;
  /// The first mapped dimension has distinct labels below this. Otherwise, as in the others, they count from
  /// 0.
  std::optional<std::size_t> keys_below;
  Store store = Store::Tensor;
};

/// Reads `TYPE[@N][#ROWS[/KEYS]][:STORE]`.
FeatureSpec parse_feature_spec(const std::string& text);

/// One value, or one for each document.
Feature draw_feature(const FeatureSpec& spec, bool per_document, std::size_t seed);

}  // namespace onnx2expr::in_vespa
