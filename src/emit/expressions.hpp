#pragma once

#include <optional>

#include "emit/boundaries.hpp"
#include "emit/emit.hpp"
#include "emit/layout.hpp"
#include "emit/names.hpp"

namespace onnx2expr::emit {

struct Files {
  Layout layout;
  ConstantFormat format = ConstantFormat::Json;
};

/// Fills in the constants, the functions, the outputs, the score and the match features.
/// Returns whether the functions would gain from FastForest.
bool write_expressions(const expr::Program& program, NameTable names, const NodeLabels& labels,
                       const std::optional<Files>& files, ContainerUse container, Emitted& emitted);

}  // namespace onnx2expr::emit
