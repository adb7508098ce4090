#pragma once

#include "tensor/fail.hpp"

namespace onnx2expr::load {

/// Runs `work`. If that fails, what `describe` gives, such as "node 'a'", goes in front of the message.
template <class Describe, class Work>
auto in_context(const Describe& describe, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", describe(), error.what());
  }
}

}  // namespace onnx2expr::load
