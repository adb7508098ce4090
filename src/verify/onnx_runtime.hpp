#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "load/model.hpp"

namespace onnx2expr::verify {

/// A model in ONNX Runtime. Several threads may share one.
class OnnxRuntime {
 public:
  /// Reads the model's own file or bytes, unless a zero point has to be added. Throws Error if ONNX Runtime
  /// cannot load it. `outputs` are the ones to compute; none means all.
  explicit OnnxRuntime(const load::Model& model, const std::vector<std::string>& outputs = {});

  /// The outputs in graph order; a ZipMap gives a [documents, classes] tensor. Throws Error if the run fails.
  std::vector<Tensor> run(const std::map<std::string, Tensor>& inputs) const;

  /// For example "ONNX Runtime 1.32.0".
  static std::string name();

 private:
  struct Session;
  std::shared_ptr<Session> session_;
};

}  // namespace onnx2expr::verify
