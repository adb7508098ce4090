#pragma once

#include <string>
#include <vector>

#include "api/state.hpp"

namespace onnx2expr {

/// Takes the model and the options of `stages` through all further stages. Each node goes where it is
/// estimated to run fastest: into the expressions, or into a part for onnx().
RankProfile place(Compilation& stages, std::vector<std::string>& notes);

}  // namespace onnx2expr
