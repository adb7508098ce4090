#include "onnx/load/trainers/predictor.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "onnx/load/trainers/lightgbm.hpp"
#include "onnx/load/trainers/vespa_import.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::trainers {
namespace {

using Links = std::map<std::string, Link>;

const Links& lightgbm_links() {
  static const Links kLinks{{"", Link::None},
                            {"custom", Link::None},
                            {"regression", Link::None},
                            {"regression_l1", Link::None},
                            {"huber", Link::None},
                            {"fair", Link::None},
                            {"quantile", Link::None},
                            {"mape", Link::None},
                            {"lambdarank", Link::None},
                            {"rank_xendcg", Link::None},
                            {"poisson", Link::Exp},
                            {"gamma", Link::Exp},
                            {"tweedie", Link::Exp},
                            {"binary", Link::Sigmoid},
                            {"multiclassova", Link::Sigmoid},
                            {"cross_entropy", Link::Sigmoid},
                            {"cross_entropy_lambda", Link::Softplus},
                            {"multiclass", Link::Softmax}};
  return kLinks;
}

const Links& xgboost_links() {
  static const Links kLinks{{"reg:squarederror", Link::None},    {"reg:linear", Link::None},
                            {"reg:squaredlogerror", Link::None}, {"reg:pseudohubererror", Link::None},
                            {"reg:absoluteerror", Link::None},   {"reg:quantileerror", Link::None},
                            {"reg:expectileerror", Link::None},  {"binary:logitraw", Link::None},
                            {"rank:ndcg", Link::None},           {"rank:map", Link::None},
                            {"rank:pairwise", Link::None},       {"reg:logistic", Link::Sigmoid},
                            {"binary:logistic", Link::Sigmoid},  {"binary:hinge", Link::Step},
                            {"count:poisson", Link::Exp},        {"reg:gamma", Link::Exp},
                            {"reg:tweedie", Link::Exp},          {"survival:cox", Link::Exp},
                            {"survival:aft", Link::Exp},         {"multi:softprob", Link::Softmax},
                            {"multi:softmax", Link::BestClass}};
  return kLinks;
}

Link link_named(const Links& links, const std::string& objective, std::string_view advice) {
  if (links.contains(objective)) return links.at(objective);
  fail(ErrorKind::Unsupported, "the objective {:?} is not supported{}{}", objective, advice,
       did_you_mean(objective, links | std::views::keys | std::ranges::to<std::vector>()));
}

/// As in "binary sigmoid:0.7" or "regression sqrt". LightGBM's raw score is not even averaged.
void follow_lightgbm(Predictor& predictor) {
  const Booster& booster = predictor.booster;
  const std::string name = booster.objective.substr(0, booster.objective.find(' '));
  predictor.link = link_named(lightgbm_links(), name, "; --raw gives the sum of the trees");
  if (booster.averages && !booster.trees.empty())
    predictor.scale = booster.target_count / static_cast<double>(booster.trees.size());
  for (const auto range : booster.objective | std::views::split(' ')) {
    constexpr std::string_view kSlope = "sigmoid:";
    const std::string_view word(range);
    if (word == "sqrt" && predictor.link == Link::None && name != "huber")
      predictor.link = Link::SignedSquare;
    if (!word.starts_with(kSlope)) continue;
    const double slope = parse_all<double>(word.substr(kSlope.size())).value_or(0);
    if (!std::isnormal(static_cast<float>(slope))) damaged("the objective is {:?}", booster.objective);
    predictor.scale *= slope;
  }
}

void complete_dump(Booster& booster, const TrainerOptions& options) {
  if (options.objective.empty() || !options.base_score) {
    fail(ErrorKind::BadOption,
         "a dump of XGBoost records neither the objective nor the base score. Give both, as in --objective "
         "rank:ndcg --base-score 0.5; or --as-vespa for the bare sum of the trees, which xgboost() gives; or "
         "save the model with save_model. Only that keeps the weights of DART, or several targets");
  }
  if (options.objective.starts_with("multi:")) {
    fail(ErrorKind::Unsupported,
         "a dump of XGBoost does not record the class of each tree; save the model with save_model");
  }
  booster.objective = options.objective;
  booster.base_scores = {*options.base_score};
  booster.release = INT32_MAX;
}

double margin_for(double base_score, Link link, const Booster& booster) {
  const bool is_probability = link == Link::Sigmoid;
  if (!std::isfinite(base_score) || (is_probability && (base_score < 0 || base_score > 1)) ||
      (link == Link::Exp && base_score <= 0))
    fail(ErrorKind::BadOption, "{} cannot be the base score of the objective {}", base_score,
         booster.objective);
  return is_probability ? logit(base_score) : link == Link::Exp ? std::log(base_score) : base_score;
}

void stop_at_best_iteration(Predictor& predictor) {
  Booster& booster = predictor.booster;
  if (!booster.best_tree_count) return;
  if (booster.is_from_estimator) {
    predictor.notes.push_back(text(
        "the {} trees up to the best iteration count, as in the predict of the estimator that saved the file",
        *booster.best_tree_count));
    booster.trees.resize(*booster.best_tree_count);
  } else {
    predictor.notes.push_back(
        text("all {} trees count, as in Booster.predict, though the best iteration had {}",
             booster.trees.size(), *booster.best_tree_count));
  }
}

void follow_xgboost(Predictor& predictor, const TrainerOptions& options) {
  constexpr int kLastWithUnsortedQuantiles = 303;
  Booster& booster = predictor.booster;
  if (booster.format == Format::XgboostDump) complete_dump(booster, options);
  const bool is_raw = options.prediction == Prediction::Raw;
  const bool orders_targets =
      booster.objective == "reg:expectileerror" ||
      (booster.objective == "reg:quantileerror" && booster.release > kLastWithUnsortedQuantiles && !is_raw);
  if (orders_targets && booster.target_count > 1)
    fail(ErrorKind::Unsupported, "the objective {} is supported for one alpha, and the model has {}",
         booster.objective, booster.target_count);
  const Link link = link_named(xgboost_links(), booster.objective, "");
  for (std::size_t target = 0; std::cmp_less(target, booster.target_count); ++target)
    predictor.margins.push_back(
        margin_for(booster.base_scores[target % booster.base_scores.size()], link, booster));
  if (!is_raw) predictor.link = link;
  stop_at_best_iteration(predictor);
}

/// LightGBM adds its first guess to the leaves of a tree. As floats, they would lose their differences beside
/// a large one, so that moves to the margin.
void centre_leaves(Predictor& predictor) {
  constexpr double kLargeOffset = 16;
  const auto is_leaf = [](const Node& node) { return node.test == Test::Leaf; };
  const auto value_of = [](Node& leaf) -> double& { return leaf.values.front(); };
  for (Tree& tree : predictor.booster.trees) {
    auto values = tree.nodes | std::views::filter(is_leaf) | std::views::transform(value_of);
    const auto [least, greatest] = std::ranges::minmax(values);
    if (std::fabs(least) <= kLargeOffset * (greatest - least) || least == greatest) continue;
    const double offset = static_cast<float>(least);
    for (double& value : values) value -= offset;
    predictor.margins.resize(predictor.booster.target_count);
    predictor.margins[tree.target] += offset;
  }
}

void note_bare_codes(Predictor& predictor) {
  std::vector<std::string> names;
  for (const auto& [feature, codes] :
       std::views::zip(predictor.booster.features, tested_codes(predictor.booster))) {
    if (!codes.empty() && !feature.vocabulary) names.push_back(feature.name);
  }
  if (names.empty()) return;
  predictor.notes.push_back(
      text("the file has no values for the categories of {}, so serve the codes that the model was "
           "trained on. XGBoost saves a data frame's values since 3.1",
           quoted_names(names)));
}

void check_options(const Booster& booster, const TrainerOptions& options) {
  if ((!options.objective.empty() || options.base_score) &&
      (booster.format != Format::XgboostDump || options.prediction == Prediction::AsVespa)) {
    fail(ErrorKind::BadOption,
         "--objective and --base-score are only for a dump of XGBoost, and do not go with --as-vespa");
  }
  if (options.missing && (booster.is_lightgbm() || !std::isfinite(*options.missing)))
    fail(ErrorKind::BadOption, "--missing takes a finite number, and is only for XGBoost");
  if (!options.categorical.empty() && !booster.is_lightgbm())
    fail(ErrorKind::BadOption, "--categorical is only for LightGBM");
}

}  // namespace

double logit(double probability) {
  constexpr float kLeast = 1e-6F;
  const float bounded = std::clamp(static_cast<float>(probability), kLeast, 1 - kLeast);
  return -std::log((1 / bounded) - 1);
}

Predictor predictor_for(Booster booster, const TrainerOptions& options, const std::string& path) {
  check_options(booster, options);
  assign_pandas_categories(booster, options.categorical);
  Predictor predictor{.booster = std::move(booster), .missing = options.missing};
  if (options.prediction == Prediction::AsVespa) {
    follow_vespa(predictor, path);
  } else if (!predictor.booster.is_lightgbm()) {
    follow_xgboost(predictor, options);
  } else if (options.prediction == Prediction::Trainer) {
    follow_lightgbm(predictor);
  }
  if (predictor.booster.is_lightgbm()) {
    centre_leaves(predictor);
  } else {
    note_bare_codes(predictor);
  }
  const std::vector<Feature>& features = predictor.booster.features;
  predictor.reads_matrix =
      !predictor.booster.has_names && !features.empty() &&
      std::ranges::none_of(features, [](const Feature& feature) { return feature.vocabulary.has_value(); });
  return predictor;
}

void spell_categories(Booster& booster, const std::vector<std::size_t>& features) {
  const std::vector<std::vector<double>> tested = tested_codes(booster);
  for (const std::size_t position : features) {
    std::optional<Vocabulary>& vocabulary = booster.features[position].vocabulary;
    if (vocabulary ? vocabulary->keys.element_type() == ElementType::String : tested[position].empty())
      continue;
    std::vector<std::string> keys;
    for (const double key : vocabulary ? vocabulary->keys.to_doubles() : tested[position])
      keys.push_back(text("{}", key));
    vocabulary = {vocabulary_of(std::move(keys)).keys, vocabulary ? vocabulary->codes : tested[position]};
  }
}

}  // namespace onnx2expr::trainers
