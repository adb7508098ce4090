#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "ir/forest.hpp"
#include "support/models.hpp"

namespace onnx2expr::testing {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Attributes in ONNX's text syntax.
std::string floats_attribute(const std::string& name, const std::vector<double>& values);
std::string ints_attribute(const std::string& name, const std::vector<std::int64_t>& values);
std::string doubles_attribute(const std::string& name, const std::vector<double>& values);

/// A model of one ai.onnx.ml node on the input `x`, which is declared as in "float[N,3]".
std::string ml_model(const std::string& input_type, const std::string& outputs, const std::string& op_type,
                     const std::string& attributes, int ml_opset = 3);

/// The attributes of TreeEnsembleRegressor and TreeEnsembleClassifier. A tree's root is its first node.
struct TreeModel {
  struct Node {
    std::int64_t tree = 0;
    std::int64_t id = 0;
    std::string mode = "LEAF";
    std::int64_t feature = 0;
    double threshold = 0;
    std::int64_t if_true = 0;
    std::int64_t if_false = 0;
    bool nan_is_true = false;
  };
  struct Weight {
    std::int64_t tree = 0;
    std::int64_t node = 0;
    std::int64_t target = 0;
    double value = 0;
  };

  /// Returns the new tree's id. Its leaves are nodes 1 and 2, and have no weights.
  std::int64_t add_stump(const std::string& mode, std::int64_t feature, double threshold,
                         bool nan_is_true = false);
  /// A stump whose leaves have these weights for target 0.
  void add_stump(const std::string& mode, double threshold, bool nan_is_true, double if_true,
                 double if_false);
  std::int64_t next_tree() const { return nodes.empty() ? 0 : nodes.back().tree + 1; }

  /// `prefix` is "target" or "class".
  std::string attributes(const std::string& prefix, bool as_doubles = false) const;
  std::string regressor(const std::string& input_type, const std::string& more = "n_targets = 1") const;

  std::vector<Node> nodes;
  std::vector<Weight> weights;
};

/// Seeded trees over features whose thresholds are multiples of 1/4 from -4 to 4, and whose categories
/// are 0 to 11. Leaves are whole numbers, so that sums are exact in any order.
struct RandomTrees {
  int trees = 20;
  int leaves = 16;
  int features = 4;
  /// The last features are categories.
  int categorical = 0;
  int targets = 1;
  /// Each level of a tree has one condition; `leaves` is then a power of two.
  bool oblivious = false;

  TreeModel make(std::uint32_t seed = 1) const;
  /// Values on and beside the thresholds, categories, NaN and infinities.
  Tensor documents(std::int64_t count) const;
  std::string input_type() const { return "float[N," + std::to_string(features) + "]"; }
};

/// Binds each column of `x` to a scalar attribute.
ModelOptions scalar_columns(int count);

/// The one forest of the shipped program that is for FastForest.
struct ShippedForest {
  explicit ShippedForest(const std::string& model, const ModelOptions& options = {});

  std::int64_t largest_tree() const;

  ir::Program program;
  ir::Forest forest;
  /// Those that test category sets on their path, and so are not in `forest`.
  std::int64_t walked_trees = 0;
};

/// Checks that the outputs are exactly ONNX Runtime's, at -O0 and optimized.
void check_exact(const std::string& model, const Tensor& x, const ModelOptions& options = {});

}  // namespace onnx2expr::testing
