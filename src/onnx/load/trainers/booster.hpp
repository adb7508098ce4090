#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onnx2expr/tensor.hpp"
#include "tensor/fail.hpp"

/// A model of LightGBM or XGBoost, in one form for all their files.
namespace onnx2expr::trainers {

enum class Format : std::uint8_t { LightGbmText, LightGbmJson, XgboostJson, XgboostUbjson, XgboostDump };

/// A value that passes goes left.
enum class Test : std::uint8_t { Leaf, Less, LessEqual, Member };

struct Node {
  Test test = Test::Leaf;
  bool missing_goes_left = false;
  bool zero_is_missing = false;
  std::int32_t feature = 0;
  /// Positions in the tree's nodes.
  std::int32_t left = 0;
  std::int32_t right = 0;
  double threshold = 0;
  /// The codes of categories.
  std::vector<std::int32_t> members;
  /// A leaf's value for the tree's target, and for any that follow it.
  std::vector<double> values;
};

struct Tree {
  /// The root is first.
  std::vector<Node> nodes;
  std::int32_t target = 0;
};

/// The values that a column is served with, and the code that the trees know each by.
struct Vocabulary {
  /// Strings or doubles.
  Tensor keys;
  std::vector<double> codes;
};

struct Feature {
  std::string name;
  std::optional<Vocabulary> vocabulary;
  /// What LightGBM saw in training: whether it took the column for categories, and its range if it varied.
  bool is_categorical = false;
  double least = 0;
  double greatest = 0;
  /// Only where the predictor follows Vespa.
  bool is_quoted_by_vespa = false;
};

/// What Vespa's own import does not read, and the trees here no longer show.
struct UnreadByVespa {
  bool missing_as_zero = false;
  bool tree_weights = false;
  bool adjusted_leaves = false;
};

struct Booster {
  bool is_lightgbm() const { return format <= Format::LightGbmJson; }
  std::string_view trainer() const { return is_lightgbm() ? "LightGBM" : "XGBoost"; }

  Format format = Format::LightGbmText;
  std::vector<Feature> features;
  /// False for the names that a trainer makes up for the columns of an array.
  bool has_names = true;
  std::vector<Tree> trees;
  /// XGBoost's linear booster: by feature and then by target, with the biases last.
  std::vector<double> coefficients;
  std::int32_t target_count = 1;
  /// As the file has it, such as "binary sigmoid:1" or "rank:ndcg".
  std::string objective;
  /// XGBoost's, on the scale of the prediction: one for all targets, or one for each.
  std::vector<double> base_scores;
  /// XGBoost's release, as in 302 for 3.2.
  int release = 0;
  bool averages = false;
  /// How many trees there were at XGBoost's best iteration, and whether `predict` stops there.
  std::optional<std::size_t> best_tree_count;
  bool is_from_estimator = false;
  /// LightGBM records these in the order of their columns, but not which columns those are.
  std::vector<Vocabulary> pandas_categories;
  UnreadByVespa unread_by_vespa;
};

enum class Link : std::uint8_t { None, Sigmoid, Exp, Softplus, SignedSquare, Step, Softmax, BestClass };

/// A booster with all that its file leaves open decided. It gives `link(scale * (margin + trees))`.
struct Predictor {
  Booster booster;
  /// One for each target, or none.
  std::vector<double> margins;
  double scale = 1;
  Link link = Link::None;
  std::optional<double> missing;
  /// One input holds all the columns. Otherwise each feature is an input.
  bool reads_matrix = false;
  std::vector<std::string> notes;
};

template <class... Arguments>
[[noreturn]] void damaged(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fail(ErrorKind::BadModel, "{}; the file is damaged or cut short, so save the model again",
       text(format, std::forward<Arguments>(arguments)...));
}

/// The number, which must be whole and in this range, both ends included.
std::int32_t whole(double number, std::string_view what, std::int64_t least = 0,
                   std::int64_t most = INT32_MAX);
/// Throws past the limit on features, or on classes and targets.
std::int32_t feature_count(double number);
std::int32_t target_count(double number);

/// Counts nodes and the members of their sets as they are read, and throws past the limit.
class NodeBudget {
 public:
  void spend(std::size_t count);

 private:
  std::size_t spent_ = 0;
};

/// Checks what a reader gave, and drops the nodes that no root leads to.
Booster checked(Booster booster);

/// For each feature, whether the prediction reads it.
std::vector<bool> used_features(const Booster& booster);
/// For each feature, the codes that its sets have, in order.
std::vector<std::vector<double>> tested_codes(const Booster& booster);

/// The codes are the keys' positions.
Vocabulary vocabulary_of(std::vector<std::string> keys);
Vocabulary vocabulary_of(const std::vector<double>& keys);

}  // namespace onnx2expr::trainers
