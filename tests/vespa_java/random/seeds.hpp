#pragma once

#include <cstdint>
#include <cstdlib>
#include <ranges>
#include <string>

namespace onnx2expr::testing::random {

/// So many from 1, unless the environment asks for others.
inline auto seeds(std::uint32_t count) {
  const auto setting = [](const char* variable, std::uint32_t otherwise) {
    const char* value = std::getenv(variable);
    return value == nullptr ? otherwise : static_cast<std::uint32_t>(std::stoul(value));
  };
  const std::uint32_t first = setting("ONNX2EXPR_FIRST_SEED", 1);
  return std::views::iota(first, first + setting("ONNX2EXPR_SEEDS", count));
}

}  // namespace onnx2expr::testing::random
