#pragma once

#include "bench.hpp"

namespace onnx2expr::in_vespa {

/// Times each model that has a query with and without stored fields, beside `onnx()`. Returns false if a
/// score differs.
bool bench_stored(const BenchOptions& options);

/// Compares the scores of folders of variable-length data with and without stored fields.
bool check_stored(const BenchOptions& options);

}  // namespace onnx2expr::in_vespa
