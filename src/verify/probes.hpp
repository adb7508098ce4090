#pragma once

#include <set>

#include "verify/documents.hpp"
#include "verify/probe_values.hpp"

namespace onnx2expr::verify {

/// Documents aimed at the nodes of the program's trees, which random values miss. Each reaches several
/// nodes with the values on either side of the threshold, a missing value, an infinity or a category.
/// There are none if no tree or encoder reads the cells of an input one by one.
io::Documents probe_documents(const ir::Program& plain);

/// The input cells that trees test against sets of whole numbers.
std::set<InputCell> category_cells(const ir::Program& plain);

}  // namespace onnx2expr::verify
