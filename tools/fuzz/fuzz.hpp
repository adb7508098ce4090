#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "onnx2expr/error.hpp"

namespace onnx2expr::fuzz {

/// Each target defines this. It may throw an Error; anything else that it throws is a finding.
void try_input(std::string_view input);

/// A finding, if a promise is broken.
inline void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace onnx2expr::fuzz

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    onnx2expr::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  } catch (const onnx2expr::Error& error) {
    onnx2expr::fuzz::require(*error.what() != '\0');
  }
  return 0;
}
