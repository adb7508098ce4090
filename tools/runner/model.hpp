#pragma once

#include <onnxruntime_cxx_api.h>

#include <string>
#include <vector>

#include "verify/runner/messages.hpp"

namespace onnx2expr::verify::runner {

/// A model in ONNX Runtime. Threads may share one.
class Model {
 public:
  /// From the messages of a Load request. Throws if ONNX Runtime refuses the model.
  Model(const Ort::Env& environment, Reader loading, const std::string& source);

  /// The reply to a Describe request.
  Writer describe() const;
  /// From one document of a Run request to its part of the reply.
  void run(Reader document, Writer& reply);

 private:
  struct Output {
    std::string name;
    /// For each key of a ZipMap in sorted order, its class. Empty for other outputs.
    std::vector<std::int64_t> classes;
  };

  Ort::Session session_{nullptr};
  std::vector<Output> outputs_;
  std::vector<const char*> output_names_;
};

/// The first line of the message. Ends the process if memory has run out.
std::string reason_of(const std::exception& error);

}  // namespace onnx2expr::verify::runner
