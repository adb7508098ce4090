#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>

#include "onnx/load/trainers/lightgbm.hpp"
#include "onnx/load/trainers/readers.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::trainers {
namespace {

MissingType missing_type_of(const Json& node) {
  const std::string& name = node.string("missing_type");
  if (name == "None") return MissingType::None;
  if (name == "Zero") return MissingType::Zero;
  if (name != "NaN") damaged("a missing_type is {:?}", name);
  return MissingType::Nan;
}

/// As in "0||3||5".
std::vector<std::int32_t> members_of(const Json& node) {
  if (node["threshold"].as_string() == nullptr) return {whole(node.number("threshold"), "a category")};
  std::vector<std::int32_t> members;
  for (const auto word : node.string("threshold") | std::views::split(std::string_view("||")))
    members.push_back(whole(parse_all<double>(std::string_view(word)).value_or(NAN), "a category"));
  return members;
}

Node read_node(const Json& written, Booster& booster) {
  if (written.find("split_feature") == nullptr) return {.values = {written.number("leaf_value")}};
  Node node{.feature =
                whole(written.number("split_feature"), "a feature", 0, std::ssize(booster.features) - 1)};
  const std::string& type = written.string("decision_type");
  if (type == "==") {
    node.test = Test::Member;
    node.members = members_of(written);
    booster.features[node.feature].is_categorical = true;
    return node;
  }
  if (type != "<=") damaged("a decision_type is {:?}", type);
  set_lightgbm_threshold(node, written.number("threshold"), missing_type_of(written),
                         written.number("default_left") != 0, booster);
  return node;
}

void read_tree(const Json& root, Booster& booster, NodeBudget& budget) {
  std::vector<const Json*> written{&root};
  std::vector<Node> nodes;
  bool is_linear = false;
  while (nodes.size() < written.size()) {
    const Json& next = *written[nodes.size()];
    Node& node = nodes.emplace_back(read_node(next, booster));
    budget.spend(1 + node.members.size());
    is_linear |= next.find("leaf_const") != nullptr;
    if (node.test == Test::Leaf) continue;
    node.left = static_cast<std::int32_t>(written.size());
    node.right = node.left + 1;
    written.append_range(std::array{&next["left_child"], &next["right_child"]});
  }
  add_lightgbm_tree(booster, is_linear).nodes = std::move(nodes);
}

/// Old releases write none, and no release writes one for a column that never varied.
void read_feature_infos(const Json& infos, Booster& booster) {
  std::map<std::string_view, Feature*> by_name;
  for (Feature& feature : booster.features) by_name.emplace(feature.name, &feature);
  for (const auto& [name, info] : infos.members()) {
    if (!by_name.contains(name)) continue;
    Feature& feature = *by_name.at(name);
    feature.is_categorical = !info.numbers("values").empty();
    feature.least = info.number("min_value");
    feature.greatest = info.number("max_value");
  }
}

}  // namespace

Booster read_lightgbm_json(const Json& root) {
  Booster booster = lightgbm_booster(Format::LightGbmJson, root["feature_names"].strings(),
                                     root.number("num_tree_per_iteration"));
  if (root.find("objective") != nullptr) booster.objective = root.string("objective");
  booster.averages = root.find("average_output") != nullptr && root.number("average_output") != 0;
  if (const Json* infos = root.find("feature_infos")) read_feature_infos(*infos, booster);
  if (const Json* lists = root.find("pandas_categorical"))
    booster.pandas_categories = read_pandas_categories(*lists);
  NodeBudget budget;
  for (const Json& tree : root.items("tree_info"))
    in_context(text("tree {}", booster.trees.size()),
               [&] { read_tree(tree["tree_structure"], booster, budget); });
  return booster;
}

}  // namespace onnx2expr::trainers
