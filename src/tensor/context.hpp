#pragma once

#include <concepts>

#include "tensor/fail.hpp"

namespace onnx2expr {

/// Runs `work`. If that fails, the place, such as "node 'a'", goes in front of the message. The place is
/// text, or a function that gives it only then.
template <class Place, class Work>
auto in_context(const Place& place, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if constexpr (std::invocable<Place>) {
      fail(error.kind(), "{}: {}", place(), error.what());
    } else {
      fail(error.kind(), "{}: {}", place, error.what());
    }
  }
}

}  // namespace onnx2expr
