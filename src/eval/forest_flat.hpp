#pragma once

#include <cstdint>
#include <vector>

namespace onnx2expr::eval {

/// Trees in arrays, from which each way of running them makes its own layout.
struct FlatForest {
  struct Node {
    /// A branch's threshold, or a leaf's value.
    double number = 0;
    /// Where a value below the threshold goes; any other goes to the node after that one. 0 for a leaf.
    std::int32_t below = 0;
    std::int32_t feature = 0;
    bool nan_is_below = false;

    bool is_leaf() const { return below == 0; }
  };

  /// The root is first, and children follow their parent.
  struct Tree {
    std::vector<Node> nodes;
    int depth = 0;
  };

  std::vector<Tree> trees;
  std::int32_t feature_count = 0;
};

}  // namespace onnx2expr::eval
