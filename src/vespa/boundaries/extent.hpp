#pragma once

#include <cstdint>

#include "vespa/target.hpp"

/// Measures the text of expressions against Vespa's limits.
namespace onnx2expr::vespa {

/// The size of a node's text, and of the chain of functions beneath it.
struct Extent {
  std::int64_t terms = 0;
  int nesting = 0;
  int tensor_nesting = 0;
  int braces = 0;
  int function_depth = 0;
  int path_steps = 0;
  int functions = 0;
  bool follows_stage = false;
  /// Whether the text has a form that is for C++ alone.
  bool is_for_cpp = false;
};

bool is_tensor_function(ir::Expr node);
/// The printer continues the left operand's sum without parentheses.
bool continues_sum(ir::Expr node);
/// Of Java's stack, from a node down to an operand. `inline_operand` is empty for one that has a name.
int steps_to(ir::Expr node, ir::Expr inline_operand, ContainerUse container);

/// Whether a function should end here.
bool is_full(const Extent& extent);
/// The extent of a call to a function with this body, which is taken into `largest`.
Extent called(const Extent& body, Extent& largest);

/// Whether the chain of functions is shallow enough.
bool fits(const Extent& extent, ContainerUse container);
/// Throws ErrorKind::Limit, with the name of the limit that is passed.
void require_fit(const Extent& extent, ContainerUse container);

}  // namespace onnx2expr::vespa
