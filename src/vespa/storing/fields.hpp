#pragma once

#include <string>

#include "vespa/storing/cut.hpp"

namespace onnx2expr::vespa {

/// The program with a field for each value of the cut, and for its vector if it has `retrieval`. It reads a
/// field where that is fresh, and otherwise computes the value. The fields' names begin with the model's.
ir::Program with_stored_fields(ir::Program program, const Cut& cut, const std::string& model);

/// "a" for the feature `attribute(a)`.
std::string field_of(Expr attribute);

}  // namespace onnx2expr::vespa
