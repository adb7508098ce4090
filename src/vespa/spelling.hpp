#pragma once

#include "ir/program.hpp"
#include "vespa/print.hpp"

/// From the nodes that keep meaning to those that Vespa has a word for.
namespace onnx2expr::vespa {

/// The program with no value of several steps, and with the roundings that Vespa's engines do not both do by
/// themselves. What is left of the composite nodes is one step each.
ir::Program legalized(ir::Program program);

/// The text of one function as nodes: all but those that have a name are Vespa's own.
ir::Expr in_primitives(ir::Expr root, const NameOf& name_of);

/// Vespa has no cast for scalars, so arithmetic does the rounding to float.
ir::Expr rounding_formula(ir::Expr scalar);
/// The Rounding that a conditional in parsed text stands for; else the conditional.
ir::Expr as_rounding(ir::Expr conditional);

}  // namespace onnx2expr::vespa
