#pragma once

namespace onnx2expr::emit {

/// While one lives, Ctrl-C and its kin do not end the process; they do when the last one is gone.
/// A signal that the program handles or ignores is left to the program.
class DeferredSignals {
 public:
  DeferredSignals();
  ~DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

  /// Whether the process is to end, so that work should stop and be undone.
  static bool is_pending();
};

}  // namespace onnx2expr::emit
