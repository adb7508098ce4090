#pragma once

#include <expected>
#include <string>

#include "ir/program.hpp"

namespace onnx2expr::opt {

/// The vectors by whose nearness a program in canonical form scores, or what stands in the way. The
/// document's is storable, as an ir::FeedTime says.
std::expected<ir::Retrieval, std::string> vectors_behind(const ir::Program& program);

}  // namespace onnx2expr::opt
