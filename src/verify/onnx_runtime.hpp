#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnx/load/model.hpp"
#include "onnx2expr/data.hpp"

namespace onnx2expr::verify {

namespace runner {
enum class Rewrites : std::uint8_t;
}

/// What ONNX Runtime makes of one document.
struct Outcome {
  /// In graph order; a ZipMap gives a [documents, classes] tensor.
  std::vector<Tensor> outputs;
  /// Empty on success.
  std::string failure;
  /// ONNX Runtime crashed, or ran out of time or memory, as against rejecting the inputs.
  bool is_fatal = false;
};

/// A model in ONNX Runtime, which runs in a child process. Several threads may share one, and take turns.
class OnnxRuntime {
 public:
  /// Reads the model's own file or bytes. `outputs` are the ones to compute; none means all. The Error is of
  /// the kind Unsupported if ONNX Runtime cannot load the model, and Io if its process cannot be started.
  explicit OnnxRuntime(const load::Model& model, const std::vector<std::string>& outputs = {});
  /// The same for a model's bytes, with the rewrites that are asked for in place of the fewest.
  OnnxRuntime(std::shared_ptr<const std::string> model, const std::vector<std::string>& outputs,
              runner::Rewrites rewrites);

  /// The inputs and outputs that are tensors of a type that we can hold, as ONNX Runtime infers them.
  std::vector<load::ValueInfo> describe() const;

  /// The outputs. A failure is an Error: of the kind Unsupported if it is fatal, and else BadData.
  std::vector<Tensor> run(const NamedTensors& inputs) const;

  /// Runs each document alone, on all cores. Once 2 have run out of time or memory, or 32 have crashed, the
  /// rest are not tried, and fail as fatal.
  std::vector<Outcome> run_each(std::span<const NamedTensors> documents) const;

  /// For example "ONNX Runtime 1.32.0".
  static std::string name();

 private:
  class Session;
  std::shared_ptr<Session> session_;
};

}  // namespace onnx2expr::verify
