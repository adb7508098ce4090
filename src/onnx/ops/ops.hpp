#pragma once

#include <string>
#include <vector>

#include "onnx/graph/lower.hpp"
#include "onnx2expr/onnx2expr.hpp"

namespace onnx2expr::ops {

/// The plain, unoptimized program, with what was learned on the way.
graph::Lowered lower_in_detail(const load::Model& model, const ModelOptions& options,
                               const ir::Declarations& declared = {}, const graph::Describe& describe = {});
ir::Program lower(const load::Model& model, const ModelOptions& options);

/// By domain and name.
std::vector<onnx2expr::Operator> list_operators();
/// The same as a Markdown page.
std::string operators_page();

}  // namespace onnx2expr::ops
