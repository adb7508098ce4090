#include "onnx/load/trainers/vespa_import.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <functional>
#include <map>
#include <ranges>

#include "onnx/load/trainers/predictor.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::trainers {
namespace {

using Texts = std::vector<std::string>;

/// For "model.ubj", the lines of "model-features.txt".
Texts names_beside(const std::string& path) {
  constexpr std::string_view kSuffix = ".ubj";
  Texts names;
  if (!path.ends_with(kSuffix)) return names;
  std::ifstream file(path.substr(0, path.size() - kSuffix.size()) + "-features.txt");
  for (std::string line; std::getline(file, line);) {
    const std::string_view name = trimmed(line);
    if (!name.empty() && !name.starts_with('#')) names.emplace_back(name);
  }
  return names;
}

std::string name_in_vespa(const Booster& booster, std::size_t position, const Texts& beside) {
  if (position < beside.size()) return beside[position];
  if (!beside.empty()) {
    fail(ErrorKind::BadModel,
         "the list of features beside it has {} names, but the trees read feature {}; add the rest",
         beside.size(), position);
  }
  const std::string& name = booster.features[position].name;
  if (booster.format == Format::XgboostDump)
    return parse_all<std::int32_t>(name) ? "xgboost_input_" + name : name;
  return booster.has_names || booster.is_lightgbm() ? name : text("xgboost_input_{}", position);
}

void keep_used_features(Booster& booster, const Texts& beside) {
  const std::vector<bool> is_used = used_features(booster);
  std::vector<Feature> kept;
  std::map<std::string, std::int32_t> by_name;
  std::vector<std::int32_t> positions(is_used.size());
  for (std::size_t i = 0; i < is_used.size(); ++i) {
    if (!is_used[i]) continue;
    const auto [entry, is_new] = by_name.try_emplace(name_in_vespa(booster, i, beside), kept.size());
    if (is_new) kept.emplace_back(booster.features[i]).name = entry->first;
    positions[i] = entry->second;
  }
  for (Tree& tree : booster.trees) {
    for (Node& node : tree.nodes) node.feature = node.test == Test::Leaf ? 0 : positions[node.feature];
  }
  booster.features = std::move(kept);
  booster.has_names = true;
}

Link link_in_vespa(const Booster& booster) {
  const std::string& objective = booster.objective;
  if (!booster.is_lightgbm()) return Link::None;
  if (objective.starts_with("binary") || objective == "cross_entropy") return Link::Sigmoid;
  return objective == "poisson" || objective == "gamma" || objective == "tweedie" ? Link::Exp : Link::None;
}

double margin_in_vespa(const Booster& booster) {
  if (booster.base_scores.empty()) return 0;
  return booster.objective.ends_with(":logistic") ? logit(booster.base_scores[0]) : booster.base_scores[0];
}

bool any_node(const Booster& booster, const auto& is_so) {
  return std::ranges::any_of(booster.trees,
                             [&](const Tree& tree) { return std::ranges::any_of(tree.nodes, is_so); });
}

/// Vespa gives LightGBM's lists to the categorical features in turn, and quotes all but the 32-bit integers
/// of a list. Returns the features that get a wrong list.
Texts mark_quoted_categories(Booster& booster) {
  const std::vector<bool> is_used = used_features(booster);
  const auto is_small_integer = [](double key) {
    return key == std::floor(key) && std::fabs(key) <= INT32_MAX;
  };
  Texts mistaken;
  auto list = booster.pandas_categories.begin();
  for (const auto& [i, feature] : booster.features | std::views::enumerate) {
    const Tensor* keys =
        feature.is_categorical && list != booster.pandas_categories.end() ? &(list++)->keys : nullptr;
    if (!is_used[i]) continue;
    if (feature.vocabulary ? keys == nullptr || *keys != feature.vocabulary->keys : keys != nullptr)
      mistaken.push_back(feature.name);
    feature.is_quoted_by_vespa =
        feature.is_categorical && (keys == nullptr || keys->element_type() == ElementType::String ||
                                   !std::ranges::all_of(keys->cells<double>(), is_small_integer));
  }
  return mistaken;
}

[[noreturn]] void refuse(std::string_view fault) {
  fail(ErrorKind::Unsupported,
       "Vespa's own import {}, so its scores are not the model's, and cannot be kept. `onnx2expr compile` "
       "without --as-vespa gives the trainer's",
       fault);
}

/// Vespa's import must give the trainer's leaves for ordinary values.
void require_same_model(Booster& booster) {
  if (booster.is_lightgbm()) {
    if (const Texts mistaken = mark_quoted_categories(booster); !mistaken.empty())
      refuse(text("has the wrong categories for {}", quoted_names(mistaken)));
    return;
  }
  if (!booster.coefficients.empty() || booster.unread_by_vespa.tree_weights)
    refuse("does not read the weights of gblinear or DART");
  if (any_node(booster, [](const Node& node) { return node.values.size() > 1; }))
    refuse("does not read leaves that are vectors");
  if (any_node(booster, [](const Node& node) { return node.test == Test::Member; }))
    refuse("reads sets of categories as thresholds");
  if (booster.unread_by_vespa.adjusted_leaves)
    refuse("reads other values for the leaves than XGBoost predicts with");
}

void add_lightgbm_departures(const Booster& booster, Texts& departures) {
  if (any_node(booster, [](const Node& node) { return node.test == Test::LessEqual; }))
    departures.emplace_back("sends a value that equals a threshold the other way");
  // Floats are more than 1 apart there.
  if (any_node(booster, [](const Node& node) {
        return std::fabs(node.threshold) > 0x1p24 && std::isfinite(node.threshold);
      }))
    departures.emplace_back("may round large thresholds, such as timestamps, to float");
  if (booster.unread_by_vespa.missing_as_zero)
    departures.emplace_back("does not take a missing value for 0 where LightGBM does");
  if (any_node(booster, std::mem_fn(&Node::zero_is_missing)))
    departures.emplace_back("does not take 0 for a missing value");
}

void add_xgboost_departures(const Booster& booster, Texts& departures) {
  departures.emplace_back(
      booster.format == Format::XgboostDump
          ? "may compare a value without rounding it to float, so that one at a threshold goes the other way"
          : "lowers each threshold by one float, so that a value just below it goes the other way");
}

bool has_other_scale(const Booster& booster) try {
  const Predictor own = predictor_for(booster, {}, "");
  return own.link != link_in_vespa(booster) || own.scale != 1 || booster.target_count > 1 ||
         own.booster.trees.size() != booster.trees.size();
} catch (const Error&) {
  return true;  // Vespa imports a model with any objective.
}

}  // namespace

void follow_vespa(Predictor& predictor, const std::string& path) {
  Booster& booster = predictor.booster;
  require_same_model(booster);
  keep_used_features(booster, names_beside(path));
  for (Tree& tree : booster.trees) tree.target = 0;
  booster.target_count = 1;
  predictor.margins = {margin_in_vespa(booster)};
  predictor.link = link_in_vespa(booster);
}

void require_quoted_as_strings(const Predictor& predictor) {
  for (const Feature& feature : predictor.booster.features) {
    if (feature.is_quoted_by_vespa &&
        (!feature.vocabulary || feature.vocabulary->keys.element_type() != ElementType::String))
      refuse(text("takes the categories of '{}' for strings, which no number matches", feature.name));
  }
}

std::string departures_in_vespa(const Booster& booster) {
  Texts departures;
  if (booster.is_lightgbm()) {
    add_lightgbm_departures(booster, departures);
  } else {
    add_xgboost_departures(booster, departures);
  }
  std::string sentences = text("Vespa's import takes the branches that {} takes.", booster.trainer());
  if (!departures.empty()) {
    sentences =
        text("Unlike {}, Vespa's import {}.", booster.trainer(),
             departures | std::views::join_with(std::string_view(", and ")) | std::ranges::to<std::string>());
  }
  if (booster.format == Format::XgboostDump) return sentences + " Its score has no base score or objective.";
  return has_other_scale(booster) ? sentences + " Its score is not on the scale of the prediction."
                                  : sentences;
}

}  // namespace onnx2expr::trainers
