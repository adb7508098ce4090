#include "onnx/load/trainers/lightgbm.hpp"

#include <algorithm>
#include <cmath>

namespace onnx2expr::trainers {

Booster lightgbm_booster(Format format, const std::vector<std::string>& feature_names,
                         double trees_per_iteration) {
  feature_count(static_cast<double>(feature_names.size()));
  Booster booster{.format = format, .has_names = false, .target_count = target_count(trees_per_iteration)};
  for (const std::string& name : feature_names) {
    booster.has_names |= name != text("Column_{}", booster.features.size());
    booster.features.push_back({.name = name});
  }
  return booster;
}

Tree& add_lightgbm_tree(Booster& booster, bool is_linear) {
  if (is_linear) {
    fail(ErrorKind::Unsupported,
         "the model has linear trees, whose leaves Vespa's tree engines cannot hold. Train it without "
         "linear_tree");
  }
  const auto target = static_cast<std::int32_t>(std::ssize(booster.trees) % booster.target_count);
  return booster.trees.emplace_back(Tree{.target = target});
}

void set_lightgbm_threshold(Node& node, double threshold, MissingType missing, bool default_left,
                            Booster& booster) {
  node.test = Test::LessEqual;
  // All values that count as zero go the way of zero.
  node.threshold = threshold;
  if (std::fabs(threshold) <= kLightGbmZero)
    node.threshold = threshold < 0 ? std::nextafter(-kLightGbmZero, -1) : kLightGbmZero;
  node.zero_is_missing = missing == MissingType::Zero;
  node.missing_goes_left = missing == MissingType::None ? 0 <= threshold : default_left;
  booster.unread_by_vespa.missing_as_zero |= node.missing_goes_left != default_left;
}

std::vector<Vocabulary> read_pandas_categories(const Json& lists) {
  std::vector<Vocabulary> vocabularies;
  if (lists.as_items() == nullptr) return vocabularies;
  for (const Json& list : *lists.as_items()) {
    if (list.as_items() != nullptr && !std::ranges::all_of(*list.as_items(), &Json::as_string)) {
      fail(ErrorKind::Unsupported,
           "a column's categories are neither all strings nor all numbers, so no field could hold them");
    }
    vocabularies.push_back(list.as_numbers() != nullptr ? vocabulary_of(*list.as_numbers())
                                                        : vocabulary_of(list.strings()));
  }
  return vocabularies;
}

}  // namespace onnx2expr::trainers
