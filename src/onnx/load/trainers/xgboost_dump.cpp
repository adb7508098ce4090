#include <algorithm>
#include <map>

#include "onnx/load/trainers/readers.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::trainers {
namespace {

[[noreturn]] void refuse(std::string_view what) {
  fail(ErrorKind::Unsupported, "a dump of XGBoost does not record {}; save the model with save_model", what);
}

class DumpReader {
 public:
  void read_tree(const Json& root) {
    std::vector<const Json*> written{&root};
    std::vector<Node>& nodes = booster_.trees.emplace_back().nodes;
    while (nodes.size() < written.size()) {
      budget_.spend(1);
      const Json& next = *written[nodes.size()];
      if (next.find("children") == nullptr) {
        if (next["leaf"].as_numbers() != nullptr) refuse("what the targets of its leaves are");
        nodes.push_back({.values = {static_cast<float>(next.number("leaf"))}});
        continue;
      }
      Node& node = nodes.emplace_back(read_branch(next));
      node.left = static_cast<std::int32_t>(written.size());
      node.right = node.left + 1;
      if (next.number("yes") == next.number("no")) damaged("a node has one child for 'yes' and for 'no'");
      for (const std::string_view side : {"yes", "no"}) written.push_back(&child(next, side));
    }
  }

  Booster finish() && { return std::move(booster_); }

 private:
  static const Json& child(const Json& node, std::string_view side) {
    for (const Json& candidate : node.items("children")) {
      if (candidate.number("nodeid") == node.number(side)) return candidate;
    }
    damaged("a node lacks its child for '{}'", side);
  }

  Node read_branch(const Json& written) {
    const std::string& name = written.string("split");
    if (written.find("split_condition") == nullptr)
      refuse(text("the thresholds of the indicator '{}'", name));
    if (written["split_condition"].as_numbers() != nullptr) refuse(text("the categories of '{}'", name));
    const auto [position, is_new] = positions_.try_emplace(name, booster_.features.size());
    if (is_new) booster_.features.push_back({.name = name});
    feature_count(static_cast<double>(booster_.features.size()));
    return {.test = Test::Less,
            .missing_goes_left =
                written.find("missing") != nullptr && written.number("missing") == written.number("yes"),
            .feature = position->second,
            .threshold = static_cast<float>(written.number("split_condition"))};
  }

  Booster booster_{.format = Format::XgboostDump};
  std::map<std::string, std::int32_t> positions_;
  NodeBudget budget_;
};

}  // namespace

Booster read_xgboost_dump(const std::vector<Json>& trees) {
  if (trees.front().find("bias") != nullptr) refuse("the features of a linear booster");
  if (trees.front().find("nodeid") == nullptr && trees.front().as_string() == nullptr)
    fail(ErrorKind::BadModel,
         "expected a model, but this list in JSON holds no trees of XGBoost; save one with save_model");
  DumpReader reader;
  for (const Json& tree : trees) {
    in_context(text("tree {}", &tree - trees.data()), [&] {
      // `get_dump` gives each tree as a string.
      if (tree.as_string() != nullptr) {
        reader.read_tree(Json::parse(*tree.as_string()));
      } else {
        reader.read_tree(tree);
      }
    });
  }
  return std::move(reader).finish();
}

}  // namespace onnx2expr::trainers
