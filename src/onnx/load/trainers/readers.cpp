#include "onnx/load/trainers/readers.hpp"

#include <algorithm>

#include "tensor/strings.hpp"

namespace onnx2expr::trainers {
namespace {

std::string_view content_of(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  return bytes.substr(std::min(bytes.find_first_not_of(" \t\r\n"), bytes.size()));
}

/// In UBJSON, the type of a key's length follows the brace.
bool is_ubjson(std::string_view content) {
  return content.size() > 1 && content[0] == '{' && std::string_view("iUIlL#").contains(content[1]);
}

Booster read_any(std::string_view content) {
  if (content.starts_with("tree")) return read_lightgbm_text(content);
  const Json root = is_ubjson(content) ? Json::parse_ubjson(content) : Json::parse(content);
  if (root.find("tree_info") != nullptr) return read_lightgbm_json(root);
  if (root.find("version") != nullptr && root.find("learner") != nullptr)
    return read_xgboost(root, is_ubjson(content) ? Format::XgboostUbjson : Format::XgboostJson);
  if (root.as_items() != nullptr) return read_xgboost_dump(*root.as_items());
  fail(ErrorKind::BadModel,
       "expected a model, but this JSON is none of LightGBM's or XGBoost's; save one with their save_model, "
       "or export another trainer's to ONNX");
}

}  // namespace

bool is_trainer_file(std::string_view start) {
  const std::string_view content = content_of(start);
  return content.starts_with("tree") || content.starts_with('{') || content.starts_with('[');
}

Booster read_booster(std::string_view bytes) { return checked(read_any(content_of(bytes))); }

}  // namespace onnx2expr::trainers
