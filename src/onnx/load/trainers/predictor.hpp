#pragma once

#include <string>

#include "onnx/load/trainers/booster.hpp"
#include "onnx2expr/trainers.hpp"

namespace onnx2expr::trainers {

/// Throws for an objective that is not supported, and for what neither the file nor the options say. `path`
/// is the file's, if there is one.
Predictor predictor_for(Booster booster, const TrainerOptions& options, const std::string& path);

/// The margin that XGBoost starts from for a probability.
double logit(double probability);

/// Has the features with these positions take their numbered categories as strings, such as "12".
void spell_categories(Booster& booster, const std::vector<std::size_t>& features);

}  // namespace onnx2expr::trainers
