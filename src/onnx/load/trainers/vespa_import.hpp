#pragma once

#include <string>

#include "onnx/load/trainers/booster.hpp"

/// What Vespa's own `lightgbm()` and `xgboost()` make of a file.
namespace onnx2expr::trainers {

/// Gives the predictor Vespa's scale and Vespa's names for the features, of which only those stay that it
/// reads. `path` is the file's, if there is one. Throws if Vespa reads another model than the trainer's.
void follow_vespa(Predictor& predictor, const std::string& path);

/// Throws if Vespa compares a feature with strings, and it holds numbers.
void require_quoted_as_strings(const Predictor& predictor);

/// A sentence on the branches, and one on the scale if that differs.
std::string departures_in_vespa(const Booster& booster);

}  // namespace onnx2expr::trainers
