#include <algorithm>
#include <bit>
#include <map>
#include <ranges>

#include "onnx/load/trainers/lightgbm.hpp"
#include "onnx/load/trainers/readers.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::trainers {
namespace {

double number_in(std::string_view word, std::string_view key) {
  const std::optional<double> number = parse_all<double>(word);
  if (!number) damaged("'{}' has {:?} in place of a number", key, word.substr(0, 32));
  return *number;
}

/// The lines `key=value` of the header or of one tree.
class Section {
 public:
  void add(std::string_view line) {
    const std::size_t equals = line.find('=');
    values_.emplace(line.substr(0, equals), equals == std::string_view::npos ? "" : line.substr(equals + 1));
  }

  bool has(std::string_view key) const { return values_.contains(key); }

  std::string_view value(std::string_view key) const {
    if (!has(key)) damaged("'{}' is missing", key);
    return values_.at(key);
  }

  auto words(std::string_view key) const {
    return value(key) | std::views::split(' ') | std::views::filter([](auto word) { return !word.empty(); }) |
           std::views::transform([](auto word) { return std::string_view(word); });
  }

  double number(std::string_view key) const { return number_in(value(key), key); }

  std::vector<double> numbers(std::string_view key, std::optional<std::size_t> count = {}) const {
    std::vector<double> result;
    for (const std::string_view word : words(key)) result.push_back(number_in(word, key));
    if (count && result.size() != *count)
      damaged("'{}' has {} values, and not {}", key, result.size(), *count);
    return result;
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

/// From "[least:greatest]", the codes as in "-1:2:0:1", or "none".
void read_feature_info(std::string_view info, Feature& feature) {
  if (info == "none") return;
  feature.is_categorical = !info.starts_with('[');
  if (!feature.is_categorical) info = info.substr(1, info.size() - 2);
  for (const auto word : info | std::views::split(':')) {
    const double number = number_in(std::string_view(word), "feature_infos");
    feature.least = std::min(feature.least, number);
    feature.greatest = std::max(feature.greatest, number);
  }
}

Booster read_header(const Section& header) {
  std::vector<std::string> names;
  for (const std::string_view name : header.words("feature_names")) names.emplace_back(name);
  if (header.number("max_feature_idx") + 1 != static_cast<double>(names.size()))
    damaged("'feature_names' has {} names, against 'max_feature_idx'", names.size());
  const std::string_view targets =
      header.has("num_tree_per_iteration") ? "num_tree_per_iteration" : "num_class";
  Booster booster = lightgbm_booster(Format::LightGbmText, names, header.number(targets));
  if (header.has("objective")) booster.objective = header.value("objective");
  booster.averages = header.has("average_output");
  for (const auto& [info, feature] : std::views::zip(header.words("feature_infos"), booster.features))
    read_feature_info(info, feature);
  return booster;
}

/// The sets of one tree, each a run of 32-bit words with a bit for each category.
class Bitsets {
 public:
  explicit Bitsets(const Section& tree) {
    if (!tree.has("cat_boundaries")) return;
    bounds_ = tree.numbers("cat_boundaries");
    words_ = tree.numbers("cat_threshold");
  }

  std::vector<std::int32_t> members(double set, NodeBudget& budget) const {
    constexpr int kBits = 32;
    const std::int32_t position = whole(set, "a set's number", 0, std::ssize(bounds_) - 2);
    const std::int32_t first = whole(bounds_[position], "a set's start", 0, std::ssize(words_));
    const std::int32_t end = whole(bounds_[position + 1], "a set's end", first, std::ssize(words_));
    budget.spend(static_cast<std::size_t>(end - first) / kBits);
    std::vector<std::int32_t> codes;
    for (std::int32_t word = first; word < end; ++word) {
      if (!(words_[word] >= 0 && words_[word] <= UINT32_MAX)) damaged("a set has the word {}", words_[word]);
      auto bits = static_cast<std::uint32_t>(words_[word]);
      budget.spend(static_cast<std::size_t>(std::popcount(bits)));
      for (; bits != 0; bits &= bits - 1)
        codes.push_back(
            whole((static_cast<double>(word - first) * kBits) + std::countr_zero(bits), "a category"));
    }
    return codes;
  }

 private:
  std::vector<double> bounds_;
  std::vector<double> words_;
};

void read_branches(const Section& section, std::int32_t count, Tree& tree, Booster& booster,
                   NodeBudget& budget) {
  constexpr int kCategorical = 1;
  constexpr int kDefaultLeft = 2;
  constexpr int kLargestType = 11;
  const std::vector<double> features = section.numbers("split_feature", count);
  const std::vector<double> thresholds = section.numbers("threshold", count);
  const std::vector<double> types = section.numbers("decision_type", count);
  const std::vector<double> lefts = section.numbers("left_child", count);
  const std::vector<double> rights = section.numbers("right_child", count);
  const Bitsets sets(section);
  // Leaf n is written as ~n, and the leaves follow the branches here.
  const auto child = [&](double written) {
    const std::int32_t number = whole(written, "a child", ~count, count - 1);
    return number < 0 ? count + ~number : number;
  };
  for (std::int32_t i = 0; i < count; ++i) {
    Node& node = tree.nodes.emplace_back(
        Node{.feature = whole(features[i], "a feature"), .left = child(lefts[i]), .right = child(rights[i])});
    const std::int32_t type = whole(types[i], "a decision_type", 0, kLargestType);
    if ((type & kCategorical) != 0) {
      node.test = Test::Member;
      node.members = sets.members(thresholds[i], budget);
    } else {
      set_lightgbm_threshold(node, thresholds[i], static_cast<MissingType>(type >> 2),
                             (type & kDefaultLeft) != 0, booster);
    }
  }
}

void read_tree(const Section& section, Booster& booster, NodeBudget& budget) {
  Tree& tree = add_lightgbm_tree(booster, section.has("is_linear") && section.number("is_linear") != 0);
  const std::int32_t leaves = whole(section.number("num_leaves"), "num_leaves", 1);
  budget.spend((2 * static_cast<std::size_t>(leaves)) - 1);
  if (leaves > 1) read_branches(section, leaves - 1, tree, booster, budget);
  for (const double value : section.numbers("leaf_value", leaves)) tree.nodes.push_back({.values = {value}});
}

/// The parameters also name the categorical columns that never varied.
void read_categorical_parameter(std::string_view ending, Booster& booster) {
  constexpr std::string_view kParameter = "\n[categorical_feature: ";
  const std::size_t start = ending.find(kParameter);
  if (start == std::string_view::npos) return;
  ending.remove_prefix(start + kParameter.size());
  for (const auto word : ending.substr(0, ending.find(']')) | std::views::split(',')) {
    const std::size_t position = parse_all<std::size_t>(std::string_view(word)).value_or(SIZE_MAX);
    if (position >= booster.features.size()) continue;
    Feature& feature = booster.features[position];
    feature.is_categorical |= feature.least == feature.greatest;
  }
}

/// Python appends the categories' values. Without them, ids would be taken for codes.
void read_ending(std::string_view ending, Booster& booster) {
  constexpr std::string_view kCategories = "\npandas_categorical:";
  if (const std::size_t start = ending.rfind(kCategories); start != std::string_view::npos) {
    booster.pandas_categories =
        read_pandas_categories(Json::parse(ending.substr(start + kCategories.size())));
  } else if (!trimmed(ending).ends_with("end of parameters") &&
             std::ranges::any_of(booster.features, &Feature::is_categorical)) {
    damaged("it ends before the place where the values of its categories would be");
  }
}

}  // namespace

Booster read_lightgbm_text(std::string_view content) {
  std::optional<Booster> booster;
  NodeBudget budget;
  Section section;
  for (const auto range : content | std::views::split('\n')) {
    const std::string_view line = trimmed(std::string_view(range));
    const bool is_last = line == "end of trees";
    if (!is_last && !line.starts_with("Tree=")) {
      section.add(line);
      continue;
    }
    if (booster) {
      in_context(text("tree {}", booster->trees.size()), [&] { read_tree(section, *booster, budget); });
    } else {
      booster = read_header(section);
    }
    section = {};
    if (!is_last) continue;
    const std::string_view ending(range.end(), content.end());
    read_ending(ending, *booster);
    read_categorical_parameter(ending, *booster);
    return std::move(*booster);
  }
  damaged("LightGBM's line 'end of trees' is missing");
}

}  // namespace onnx2expr::trainers
