#include "eval/kernels/kernel.hpp"

#include "eval/kernels/threads.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::eval {

void Kernel::run_on_threads(const Buffers& buffers, int threads) const {
  spread(units_, threads, [&](Window window) { run(buffers, window); });
}

void require(Status status) {
  if (!status) fail(ErrorKind::Unsupported, "cannot evaluate this: {}", status.error());
}

}  // namespace onnx2expr::eval
