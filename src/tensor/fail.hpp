#pragma once

#include <fmt/base.h>

#include <string>

#include "onnx2expr/error.hpp"

namespace onnx2expr {

std::string format_text(fmt::string_view format, fmt::format_args arguments);

/// fmt::format, without the cost of its header in every file.
template <class... Arguments>
std::string text(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return format_text(format.get(), fmt::make_format_args(arguments...));
}

template <class... Arguments>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(kind, format_text(format.get(), fmt::make_format_args(arguments...)));
}

}  // namespace onnx2expr
