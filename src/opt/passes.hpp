#pragma once

#include "opt/dataflow.hpp"

/// The passes that change types, and so must see the whole program. Each is in the file of its name.
namespace onnx2expr::opt {

/// Writes small results that come from scalars alone as scalar formulas, which Vespa compiles to machine
/// code.
void unpack_scalars(Dataflow& flow);

/// Computes only the part of each value that its users read: slices move up to where they save the most.
void crop(Dataflow& flow);

/// Drops each dimension of size 1, from the roots too. A value with no other dimensions becomes a scalar.
void squeeze(Dataflow& flow);
/// Gives back to a root the type that it had before `squeeze`.
Expr unsqueeze(Expr value, const Type& type);
/// Does so for the first roots, one for each type.
void unsqueeze_roots(Dataflow& flow, std::span<const Type> types);

/// Chooses the order of each value's dimensions in memory, and spells products and views to suit it.
void lay_out(Dataflow& flow);

/// Gives each value the dimension names that its user wants, which leaves few renames.
/// The names may reorder dimensions, since `lay_out` is yet to come.
void name_dimensions(Dataflow& flow);
/// The same after `lay_out`, whose orders it keeps. It is in name_dimensions.cpp.
void settle_names(Dataflow& flow);

}  // namespace onnx2expr::opt
