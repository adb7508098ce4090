#pragma once

#include "opt/dataflow.hpp"
#include "opt/target.hpp"

/// The passes, which see the whole program and may change types. Each is in the file of its name, in the
/// folder of its stage.
namespace onnx2expr::opt {

/// Gives each forest the form in which the target runs it fastest. It is in forests/rewrites.cpp.
void speed_up_forests(Dataflow& flow, const Target& target);

/// Writes small results that come from scalars alone as scalar formulas, which run faster than tensors.
void unpack_scalars(Dataflow& flow, const Target& target);

/// Computes only the part of each value that its users read: slices move up to where they save the most.
void crop(Dataflow& flow, const Target& target);

/// Where a mask switches off the last rows of a reduction, branches at run time to the same work on fewer
/// rows.
void skip_masked_rows(Dataflow& flow, const Target& target);

/// Drops each dimension of size 1, from the roots too. A value with no other dimensions becomes a scalar.
void squeeze(Dataflow& flow, const Target& target);
/// Gives back to a root the type that it had before `squeeze`.
Expr unsqueeze(Expr value, const Type& type);
/// Does so for all roots, which had these values.
void unsqueeze_roots(Dataflow& flow, std::span<const Expr> before);

/// Chooses the order of each value's dimensions in memory, and spells products and views to suit it.
void lay_out(Dataflow& flow, const Target& target);

/// Gives each value the dimension names that its user wants, which leaves few renames.
/// The names may reorder dimensions, since `lay_out` is yet to come.
void name_dimensions(Dataflow& flow, const Target& target);
/// The same after `lay_out`, whose orders it keeps. It is in name_dimensions.cpp.
void settle_names(Dataflow& flow, const Target& target);

}  // namespace onnx2expr::opt
