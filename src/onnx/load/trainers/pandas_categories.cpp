#include <algorithm>

#include "onnx/load/trainers/lightgbm.hpp"
#include "tensor/strings.hpp"

// The lists are in the order of their columns. Most often those are the columns that LightGBM took for
// categories. But an ordered pandas category is a number to it, a constant one is nothing, and a column of
// plain integers may be categories too.
namespace onnx2expr::trainers {
namespace {

constexpr std::size_t kMostPairs = 1 << 24;
constexpr std::int32_t kImpossible = INT32_MIN / 4;

bool could_hold(const Feature& feature, const Vocabulary& list) {
  return feature.least >= (feature.is_categorical ? -1 : 0) &&
         (feature.greatest == 0 || feature.greatest < static_cast<double>(list.codes.size()));
}

/// An ordered category of ids is a number to LightGBM. Mistaking its list for another column's would fail no
/// check of types.
bool spans_ids(const Feature& feature, const Vocabulary& list) {
  return list.keys.element_type() != ElementType::String && feature.least == 0 &&
         feature.greatest + 1 == static_cast<double>(list.codes.size()) &&
         !std::ranges::equal(list.keys.cells<double>(), list.codes);
}

/// 1 if the feature is likely to have a list, and could have this one.
std::int32_t gain(const Feature& feature, const Vocabulary& list) {
  if (!could_hold(feature, list)) return kImpossible;
  return feature.is_categorical || spans_ids(feature, list) ? 1 : 0;
}

using Gains = std::vector<std::vector<std::int32_t>>;

/// At [f][l], the best gain from giving the first l lists to some of the first f features; or the last.
Gains best_gains(const Booster& booster, bool from_the_end) {
  const auto& features = booster.features;
  const auto& lists = booster.pandas_categories;
  Gains best(features.size() + 1, std::vector(lists.size() + 1, kImpossible));
  best[0][0] = 0;
  for (std::size_t f = 0; f < features.size(); ++f) {
    best[f + 1] = best[f];
    for (std::size_t l = 0; l < lists.size(); ++l) {
      const std::int32_t own =
          from_the_end ? gain(features.rbegin()[f], lists.rbegin()[l]) : gain(features[f], lists[l]);
      if (own >= 0 && best[f][l] >= 0) best[f + 1][l + 1] = std::max(best[f][l + 1], best[f][l] + own);
    }
  }
  return best;
}

[[noreturn]] void ask_for_columns(const Booster& booster, std::string_view doubt) {
  fail(ErrorKind::BadOption,
       "the file has the values of {} pandas categories, but does not record their columns, and {}. Name the "
       "columns of dtype category with --categorical A,B",
       booster.pandas_categories.size(), doubt);
}

/// Of all ways to place the lists, those count that give one to the most likely features. They must
/// agree on each feature that the trees read.
void assign_by_evidence(Booster& booster) {
  const std::size_t features = booster.features.size();
  const std::size_t lists = booster.pandas_categories.size();
  if (features * lists > kMostPairs) ask_for_columns(booster, "there are too many to work out");
  const Gains before = best_gains(booster, false);
  const Gains after = best_gains(booster, true);
  const std::int32_t best = before[features][lists];
  if (best < 0) ask_for_columns(booster, "no columns fit them");
  const std::vector<bool> is_used = used_features(booster);
  for (std::size_t f = 0; f < features; ++f) {
    Feature& feature = booster.features[f];
    const std::vector<std::int32_t>& rest = after[features - f - 1];
    bool may_have_none = false;
    int choices = 0;
    for (std::size_t l = 0; l <= lists; ++l) {
      may_have_none |= before[f][l] + rest[lists - l] == best;
      if (l == lists ||
          before[f][l] + gain(feature, booster.pandas_categories[l]) + rest[lists - l - 1] != best)
        continue;
      feature.vocabulary = booster.pandas_categories[l];
      ++choices;
    }
    if (choices + static_cast<int>(may_have_none) == 1) continue;
    if (is_used[f]) ask_for_columns(booster, text("'{}' is in doubt", feature.name));
    feature.vocabulary.reset();
  }
}

void assign_by_name(Booster& booster, const std::vector<std::string>& named) {
  std::vector<std::string> known;
  for (const Feature& feature : booster.features) known.push_back(feature.name);
  std::vector<std::size_t> columns;
  for (const std::string& name : named) {
    columns.push_back(static_cast<std::size_t>(std::ranges::find(known, name) - known.begin()));
    if (columns.back() == known.size())
      fail(ErrorKind::BadOption, "--categorical names '{}', but the features are {}", name,
           names_to_choose(name, known));
  }
  std::ranges::sort(columns);
  columns.erase(std::ranges::unique(columns).begin(), columns.end());
  if (columns.size() != booster.pandas_categories.size()) {
    fail(ErrorKind::BadOption, "--categorical names {} columns, but the file has the values of {}",
         columns.size(), booster.pandas_categories.size());
  }
  for (std::size_t l = 0; l < columns.size(); ++l) {
    Feature& feature = booster.features[columns[l]];
    if (!could_hold(feature, booster.pandas_categories[l])) {
      fail(ErrorKind::BadOption,
           "--categorical names '{}', but its values in training were no codes of {} categories",
           feature.name, booster.pandas_categories[l].codes.size());
    }
    feature.vocabulary = booster.pandas_categories[l];
  }
}

}  // namespace

void assign_pandas_categories(Booster& booster, const std::vector<std::string>& named) {
  if (!named.empty()) {
    assign_by_name(booster, named);
  } else if (!booster.pandas_categories.empty()) {
    assign_by_evidence(booster);
  }
}

}  // namespace onnx2expr::trainers
