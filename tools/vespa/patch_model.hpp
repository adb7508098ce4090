#pragma once

#include <map>
#include <string>

#include "onnx/load/model.hpp"

namespace onnx2expr::in_vespa {

struct Patch {
  /// The shapes to freeze, by input.
  std::map<std::string, Shape> inputs;
  /// The outputs to keep. Their declared shapes, which may be wrong, give way to these.
  std::map<std::string, Shape> outputs;
};

/// The bytes of the model's file, changed so that Vespa's `onnx()` can load it: bool inputs become float, and
/// a ZipMap output stays a tensor. It has only the nodes that the patch's outputs need.
std::string patch_for_vespa(const load::Model& model, const Patch& patch);

}  // namespace onnx2expr::in_vespa
