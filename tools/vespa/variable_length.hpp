#pragma once

#include "bench.hpp"

namespace onnx2expr::in_vespa {

/// Times bags of ids, MaxSim and attention over a history, each beside `onnx()` and handwritten expressions.
/// False if a case fails, or if the sides disagree on a score.
bool bench_variable_length(const BenchOptions& options);

}  // namespace onnx2expr::in_vespa
