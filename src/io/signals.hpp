#pragma once

namespace onnx2expr::io {

/// While one lives, Ctrl-C and its kin do not end the process; they do when the last one is gone.
/// A signal that the program handles or ignores is left to the program.
class DeferredSignals {
 public:
  DeferredSignals();
  ~DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

  /// Throws if the process is to end, so that work stops and is undone.
  static void require_none();
};

}  // namespace onnx2expr::io
