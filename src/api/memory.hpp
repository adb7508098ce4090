#pragma once

#include <new>
#include <string_view>

#include "tensor/fail.hpp"

namespace onnx2expr {

/// Runs `work`, and reports a lack of memory as an Error that names `job`.
template <class Work>
auto within_memory(std::string_view job, const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::Limit, "{} needs more memory than is available; use smaller sizes or a larger machine",
         job);
  }
}

}  // namespace onnx2expr
