#include <algorithm>
#include <cmath>
#include <ranges>

#include "onnx/load/trainers/readers.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::trainers {
namespace {

using Numbers = std::span<const double>;

Numbers column(const Json& holder, std::string_view key, std::size_t count) {
  const Numbers numbers = holder.numbers(key);
  if (numbers.size() != count) damaged("'{}' has {} values, and not {}", key, numbers.size(), count);
  return numbers;
}

Numbers run_of(Numbers all, double first, double count, std::string_view what) {
  const std::int32_t start = whole(first, what, 0, std::ssize(all));
  return all.subspan(start, whole(count, what, 0, std::ssize(all) - start));
}

/// Those in the set go right in XGBoost.
void read_sets(const Json& written, Tree& tree, NodeBudget& budget) {
  const Numbers nodes = written.numbers("categories_nodes");
  const Numbers starts = column(written, "categories_segments", nodes.size());
  const Numbers sizes = column(written, "categories_sizes", nodes.size());
  const Numbers codes = written.numbers("categories");
  for (const auto& [position, start, size] : std::views::zip(nodes, starts, sizes)) {
    Node& node = tree.nodes[whole(position, "a node with a set", 0, std::ssize(tree.nodes) - 1)];
    // Pruning leaves a node's set behind.
    if (node.test != Test::Less) continue;
    const Numbers members = run_of(codes, start, size, "a set's place");
    budget.spend(members.size());
    for (const double member : members) node.members.push_back(whole(member, "a category"));
    node.test = Test::Member;
    node.threshold = 0;
    node.missing_goes_left = !node.missing_goes_left;
    std::swap(node.left, node.right);
  }
}

Tree read_tree(const Json& written, float weight, Booster& booster, NodeBudget& budget) {
  const Numbers lefts = written.numbers("left_children");
  const Numbers rights = column(written, "right_children", lefts.size());
  const Numbers features = column(written, "split_indices", lefts.size());
  const Numbers conditions = column(written, "split_conditions", lefts.size());
  const Numbers default_lefts = column(written, "default_left", lefts.size());
  const Numbers weights = written.numbers("base_weights");
  const double width = target_count(written["tree_param"].number("size_leaf_vector"));
  // Since 3.2, vectors have a list of their own, and a leaf's right child is its place there.
  const bool has_leaf_list = width > 1 && written.find("leaf_weights") != nullptr;
  const Numbers vectors = has_leaf_list ? written.numbers("leaf_weights") : weights;
  budget.spend(lefts.size() * static_cast<std::size_t>(width));
  Tree tree;
  for (std::size_t i = 0; i < lefts.size(); ++i) {
    Node& node = tree.nodes.emplace_back();
    if (lefts[i] != -1) {
      node = {.test = Test::Less,
              .missing_goes_left = default_lefts[i] != 0,
              .feature = whole(features[i], "a feature"),
              .left = whole(lefts[i], "a child"),
              .right = whole(rights[i], "a child"),
              .threshold = static_cast<float>(conditions[i])};
      continue;
    }
    const double place = has_leaf_list ? rights[i] : static_cast<double>(i);
    for (const double value :
         width > 1 ? run_of(vectors, place * width, width, "a leaf's place") : conditions.subspan(i, 1))
      node.values.push_back(static_cast<float>(value) * weight);
    booster.unread_by_vespa.adjusted_leaves |= i >= weights.size() || weights[i] != conditions[i];
  }
  if (written.find("categories_nodes") != nullptr) read_sets(written, tree, budget);
  return tree;
}

Vocabulary read_vocabulary(const Json& encoding, int release) {
  constexpr int kFirstWithUtf8 = 304;
  const Numbers values = encoding.numbers("values");
  if (encoding.find("offsets") == nullptr) return vocabulary_of(std::vector(values.begin(), values.end()));
  // Earlier releases count characters as bytes, and lose the end of the list.
  if (release < kFirstWithUtf8 &&
      std::ranges::any_of(values, [](double byte) { return byte < 0 || byte > INT8_MAX; })) {
    fail(ErrorKind::Unsupported,
         "its categories have letters outside ASCII, which XGBoost before 3.4 does not save whole. Train "
         "with a later release, or with ASCII or integers as categories");
  }
  const Numbers offsets = encoding.numbers("offsets");
  std::vector<std::string> names;
  for (const auto& [first, end] : offsets | std::views::pairwise) {
    std::string& name = names.emplace_back();
    for (const double byte : run_of(values, first, end - first, "a category's place"))
      name += static_cast<char>(whole(byte, "a category's byte", INT8_MIN, UINT8_MAX));
  }
  return vocabulary_of(std::move(names));
}

/// Since 3.1, a model that was trained on a data frame has the values of its categories.
void read_vocabularies(const Json& categories, Booster& booster) {
  for (const auto& [encoding, feature] : std::views::zip(categories.items("enc"), booster.features)) {
    Vocabulary vocabulary = in_context(text("feature '{}'", feature.name),
                                       [&] { return read_vocabulary(encoding, booster.release); });
    if (!vocabulary.codes.empty()) feature.vocabulary = std::move(vocabulary);
  }
}

void read_best_iteration(const Json& attributes, const Json& model, Booster& booster) {
  if (attributes.find("best_iteration") == nullptr) return;
  const std::size_t rounds = whole(attributes.number("best_iteration"), "best_iteration") + std::size_t{1};
  std::size_t trees = rounds * static_cast<std::size_t>(booster.target_count);
  if (model.find("iteration_indptr") != nullptr) {
    const Numbers ends = model.numbers("iteration_indptr");
    trees = rounds < ends.size() ? whole(ends[rounds], "an iteration's end") : booster.trees.size();
  } else if (const Json& parameters = model["gbtree_model_param"];
             parameters.find("num_parallel_tree") != nullptr) {
    trees *= static_cast<std::size_t>(whole(parameters.number("num_parallel_tree"), "num_parallel_tree"));
  }
  if (trees < booster.trees.size()) booster.best_tree_count = trees;
  booster.is_from_estimator = attributes.find("scikit_learn") != nullptr;
}

void read_trees(const Json& learner, Booster& booster) {
  const Json& outer = learner["gradient_booster"];
  const Json& model = (outer.string("name") == "dart" ? outer["gbtree"] : outer)["model"];
  const Json& with_weights = model.find("weight_drop") != nullptr ? model : outer;
  const Numbers weights =
      with_weights.find("weight_drop") != nullptr ? with_weights.numbers("weight_drop") : Numbers();
  booster.unread_by_vespa.tree_weights =
      std::ranges::any_of(weights, [](double weight) { return weight != 1; });
  const std::span<const Json> trees = model.items("trees");
  const Numbers targets = column(model, "tree_info", trees.size());
  NodeBudget budget;
  for (std::size_t i = 0; i < trees.size(); ++i) {
    const float weight = i < weights.size() ? static_cast<float>(weights[i]) : 1;
    booster.trees.push_back(
        in_context(text("tree {}", i), [&] { return read_tree(trees[i], weight, booster, budget); }));
    booster.trees.back().target = whole(targets[i], "a tree's target", 0, booster.target_count - 1);
  }
  if (const Json* categories = model.find("cats")) read_vocabularies(*categories, booster);
  if (const Json* attributes = learner.find("attributes")) read_best_iteration(*attributes, model, booster);
}

/// "5E-1", or since 3.1 a list as in "[5E-1,2E-1]".
std::vector<double> base_scores_in(std::string_view written, std::int32_t targets) {
  if (written.starts_with('[') && written.ends_with(']')) written = written.substr(1, written.size() - 2);
  std::vector<double> scores;
  for (const auto word : written | std::views::split(',')) {
    scores.push_back(static_cast<float>(parse_all<double>(trimmed(std::string_view(word))).value_or(NAN)));
    if (!std::isfinite(scores.back())) damaged("'base_score' is no finite number");
  }
  if (scores.size() != 1 && std::ssize(scores) != targets)
    damaged("'base_score' has {} values for {} targets", scores.size(), targets);
  return scores;
}

void read_features(const Json& learner, std::int32_t count, Booster& booster) {
  const Json* written = learner.find("feature_names");
  const std::vector<std::string> names = written != nullptr ? written->strings() : std::vector<std::string>();
  booster.has_names = !names.empty();
  if (booster.has_names && std::ssize(names) != count)
    damaged("there are {} names for {} features", names.size(), count);
  for (std::int32_t i = 0; i < count; ++i)
    booster.features.push_back({.name = booster.has_names ? names[i] : text("f{}", i)});
}

}  // namespace

Booster read_xgboost(const Json& root, Format format) {
  const Json& learner = root["learner"];
  if (learner.find("learner_train_param") != nullptr)
    fail(ErrorKind::BadModel,
         "this is XGBoost's configuration, which has no trees; save the model with save_model");
  const Json& parameters = learner["learner_model_param"];
  const double targets = parameters.find("num_target") != nullptr ? parameters.number("num_target") : 1;
  const Numbers version = column(root, "version", 3);
  Booster booster{
      .format = format,
      .target_count = std::max(target_count(parameters.number("num_class")), target_count(targets)),
      .objective = learner["objective"].string("name"),
      .release = (100 * whole(version[0], "the version", 0, 99)) + whole(version[1], "the version", 0, 99)};
  booster.base_scores = base_scores_in(parameters.string("base_score"), booster.target_count);
  read_features(learner, feature_count(parameters.number("num_feature")), booster);
  const std::string& kind = learner["gradient_booster"].string("name");
  if (kind == "gblinear") {
    // It starts each class from the first one's base score.
    booster.base_scores.resize(1);
    booster.coefficients.assign_range(
        column(learner["gradient_booster"]["model"], "weights",
               (booster.features.size() + 1) * static_cast<std::size_t>(booster.target_count)));
  } else if (kind == "gbtree" || kind == "dart") {
    read_trees(learner, booster);
  } else {
    fail(ErrorKind::Unsupported, "XGBoost's booster {:?} is not supported; gbtree, dart and gblinear are",
         kind);
  }
  return booster;
}

}  // namespace onnx2expr::trainers
