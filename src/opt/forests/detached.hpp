#pragma once

#include <vector>

#include "ir/forest.hpp"
#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

/// Keeps forests, which may have a million nodes and must keep their form, out of the way of the rewrites.
/// A made-up feature stands in for each. The scalar arithmetic of its own features, where the last bit
/// decides, is set aside with it, and the tensors that this reads become roots.
class DetachedForests {
 public:
  explicit DetachedForests(Dataflow& flow);

  /// Undoes `squeeze` on the added roots.
  void restore_types(Dataflow& flow) const;
  /// Puts the forests back over what those tensors have become.
  void attach(Dataflow& flow) const;

 private:
  struct Detached {
    ir::Forest forest;
    Expr stand_in;
    /// The forest's features, over the stand-ins of earlier forests.
    std::vector<Expr> features;
  };

  std::vector<Detached> forests_;
  std::vector<Expr> tensors_;
  std::size_t first_tensor_root_;
};

/// Gives each forest the form in which Vespa runs it fastest.
void speed_up_forests(Dataflow& flow);

}  // namespace onnx2expr::opt
