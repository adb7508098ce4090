#pragma once

#include <optional>

#include "opt/cost.hpp"

namespace onnx2expr::opt {

inline double cells(const Type& type) { return static_cast<double>(type.cell_count()); }

/// The instruction for a sum of products, if Vespa has one for its types; else it builds the whole product.
std::optional<Instruction> product_instruction(Expr value);

}  // namespace onnx2expr::opt
