#pragma once

#include <cstdint>
#include <vector>

#include "ir/program.hpp"
#include "verify/documents.hpp"

/// Documents for running tree models in Vespa's own engines.
namespace onnx2expr::testing {

/// The same floats as the doubles that lie farthest from them, up and down in turn, and still round to them.
Tensor farthest_doubles(const Tensor& floats);

/// Moves each float cell that a forest tests to beside one of its thresholds, or to one of its categories.
/// Bell-shaped values miss the range of many features, so that their branches always go one way.
void move_near_thresholds(const ir::Program& program, io::Documents& documents);

}  // namespace onnx2expr::testing
