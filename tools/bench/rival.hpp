#pragma once

#include <memory>
#include <string>
#include <vector>

#include "onnx2expr/data.hpp"
#include "timing/timing.hpp"

namespace onnx2expr::bench {

/// A model in ONNX Runtime, set up for speed: every optimization, its own arena, and one thread.
class Rival {
 public:
  static Rival from_file(const std::string& path);
  static Rival from_bytes(const std::string& bytes);

  /// Runs the sets of inputs in turn, with all but the call itself prepared beforehand. Empty if the model
  /// refuses them, as one with a fixed batch size does.
  timing::Repeat repeat(const std::vector<NamedTensors>& inputs) const;

 private:
  struct Session;
  explicit Rival(std::shared_ptr<Session> session) : session_(std::move(session)) {}

  std::shared_ptr<Session> session_;
};

}  // namespace onnx2expr::bench
