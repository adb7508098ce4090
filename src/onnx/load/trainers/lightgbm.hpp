#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "onnx/load/trainers/booster.hpp"
#include "onnx/load/trainers/json.hpp"

/// What LightGBM's text and its JSON share.
namespace onnx2expr::trainers {

/// LightGBM takes any value up to this size for zero.
inline constexpr double kLightGbmZero = 1e-35F;

/// Numbered as in LightGBM's `decision_type`.
enum class MissingType : std::uint8_t { None, Zero, Nan };

/// With no trees yet. `trees_per_iteration` is the number of targets.
Booster lightgbm_booster(Format format, const std::vector<std::string>& feature_names,
                         double trees_per_iteration);
/// Gives the tree the next target in turn.
Tree& add_lightgbm_tree(Booster& booster, bool is_linear);
/// Makes the node one that compares by order.
void set_lightgbm_threshold(Node& node, double threshold, MissingType missing, bool default_left,
                            Booster& booster);
/// From the value of `pandas_categorical`.
std::vector<Vocabulary> read_pandas_categories(const Json& lists);

/// Gives each of `pandas_categories` to its feature. `named` has those features, or none to work them out.
void assign_pandas_categories(Booster& booster, const std::vector<std::string>& named);

}  // namespace onnx2expr::trainers
