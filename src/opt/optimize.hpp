#pragma once

#include <cstdint>

#include "ir/program.hpp"

namespace onnx2expr::opt {

struct Trace;

/// How to spell activations.
enum class Forms : std::uint8_t {
  Vectorized,  ///< As the arithmetic that the content nodes' C++ engine runs fastest.
  BuiltIn,     ///< As Vespa's own functions: shorter, and faster in its Java engine.
};

/// The same outputs, with the same types, in the forms that Vespa runs fastest. A trace, if given, gets what
/// each rule did.
ir::Program optimize(ir::Program program, Forms forms = Forms::Vectorized, Trace* trace = nullptr);

}  // namespace onnx2expr::opt
