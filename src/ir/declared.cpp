#include "ir/declared.hpp"

#include <algorithm>
#include <array>

#include "tensor/strings.hpp"

namespace onnx2expr::ir {

Unwrapped unwrapped(std::string_view binding) {
  constexpr std::array<std::string_view, 5> kWords{"labels(", "cells(", "padded(", "mask(", "padding("};
  const auto* const word =
      std::ranges::find_if(kWords, [&](std::string_view start) { return binding.starts_with(start); });
  if (word == kWords.end() || !binding.ends_with(')')) return {.inner = std::string(binding)};
  const std::string_view inner = binding.substr(word->size(), binding.size() - word->size() - 1);
  // In "cells(a) + f(b)", the first parenthesis closes early.
  int depth = 0;
  for (const char letter : inner) {
    depth += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
    if (depth < 0) return {.inner = std::string(binding)};
  }
  return {static_cast<Wrapper>(1 + (word - kWords.begin())), std::string(trimmed(inner))};
}

bool is_collection(std::string_view type) {
  return type.starts_with("array") || type.starts_with("weightedset");
}

}  // namespace onnx2expr::ir
