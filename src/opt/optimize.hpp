#pragma once

#include <cstdint>

#include "expr/program.hpp"

namespace onnx2expr::opt {

/// Which of Vespa's evaluators will run the program.
enum class Engine : std::uint8_t {
  Native,  ///< The C++ engine of the content nodes.
  Java,  ///< The container's: global phase and stateless models. It vectorizes nothing, and its reduce skips
         ///< NaN.
};

/// The same outputs, with the same types, in the forms that Vespa runs fastest.
expr::Program optimize(expr::Program program, Engine engine = Engine::Native);

}  // namespace onnx2expr::opt
