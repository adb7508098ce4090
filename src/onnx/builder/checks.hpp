#pragma once

#include <utility>

#include "tensor/fail.hpp"

namespace onnx2expr::graph {

/// For a model that breaks ONNX's rules. Say what was expected, and what was found.
template <class... Arguments>
[[noreturn]] void invalid(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fail<Arguments...>(ErrorKind::BadModel, format, std::forward<Arguments>(arguments)...);
}

template <class... Arguments>
void check(bool holds, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!holds) invalid<Arguments...>(format, std::forward<Arguments>(arguments)...);
}

/// For a valid model that an expression cannot express. Say why, and what to do.
template <class... Arguments>
[[noreturn]] void unsupported(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fail<Arguments...>(ErrorKind::Unsupported, format, std::forward<Arguments>(arguments)...);
}

}  // namespace onnx2expr::graph
