#pragma once

#include <string>

#include "io/content.hpp"

namespace onnx2expr::io {

/// 16 hexadecimal digits.
std::string checksum_of(const Content& content);

}  // namespace onnx2expr::io
