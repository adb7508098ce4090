#pragma once

#include <string_view>

#include "onnx/load/trainers/booster.hpp"
#include "onnx/load/trainers/json.hpp"

namespace onnx2expr::trainers {

/// Whether a file that begins so is for `read_booster`. No ONNX model does.
bool is_trainer_file(std::string_view start);
/// Any of the trainers' formats, checked.
Booster read_booster(std::string_view bytes);

Booster read_lightgbm_text(std::string_view content);
Booster read_lightgbm_json(const Json& root);
Booster read_xgboost(const Json& root, Format format);
Booster read_xgboost_dump(const std::vector<Json>& trees);

}  // namespace onnx2expr::trainers
