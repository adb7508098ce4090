#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "api/recall.hpp"
#include "onnx/load/model.hpp"
#include "onnx2expr/onnx2expr.hpp"

namespace onnx2expr {

/// A model that is ready to be lowered.
struct Prepared {
  std::shared_ptr<const load::Model> model;
  /// What feeds the inputs of a trainer's model that the options leave open.
  std::map<std::string, Binding> own_bindings;
  std::vector<std::string> notes;
};

/// Recalls the options of the model's inputs. A trainer's model gets its graph here, as the options have it.
Prepared prepare(const std::shared_ptr<const load::Model>& model, Recall& recall, CompileOptions& options);

}  // namespace onnx2expr
