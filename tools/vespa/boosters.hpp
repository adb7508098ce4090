#pragma once

#include "bench.hpp"

namespace onnx2expr::in_vespa {

/// Times the models that export_boosters.py wrote, beside the text of Vespa's own lightgbm() and xgboost().
/// Returns false if a score of ours departs from the trainer's.
bool bench_boosters(const BenchOptions& options);

}  // namespace onnx2expr::in_vespa
