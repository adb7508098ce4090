#include "tensor/fail.hpp"

#include <fmt/format.h>

namespace onnx2expr {

std::string format_text(fmt::string_view format, fmt::format_args arguments) {
  return fmt::vformat(format, arguments);
}

}  // namespace onnx2expr
