#pragma once

#include <vector>

#include "expr/forest.hpp"
#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

/// Keeps forests, which may have a million nodes and must keep their form, out of the way of the rewrites.
/// A made-up feature stands in for each, and the forest's own features become roots.
class DetachedForests {
 public:
  explicit DetachedForests(Dataflow& flow);

  /// Puts the forests back over what their features have become.
  void attach(Dataflow& flow) const;

 private:
  std::vector<expr::Forest> forests_;
  std::vector<Expr> stand_ins_;
  std::size_t first_feature_root_;
};

}  // namespace onnx2expr::opt
