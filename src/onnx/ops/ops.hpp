#pragma once

#include <string>
#include <vector>

#include "onnx/graph/lower.hpp"

namespace onnx2expr::ops {

/// The plain, unoptimized program, with what was learned on the way.
graph::Lowered lower_in_detail(const load::Model& model, const ModelOptions& options,
                               const ir::Declarations& declared = {});
ir::Program lower(const load::Model& model, const ModelOptions& options);

struct OperatorInfo {
  /// "ai.onnx", "ai.onnx.ml", "com.microsoft"...
  std::string domain;
  std::string name;
  bool supported = false;
  /// For an operator that is not supported: why, and what to do.
  std::string note;
};

/// By domain and name.
std::vector<OperatorInfo> list_operators();
/// The same as a Markdown page.
std::string operators_page();

}  // namespace onnx2expr::ops
