#pragma once

#include <vector>

#include "onnx/partition/cut.hpp"
#include "onnx/partition/piece.hpp"

namespace onnx2expr::partition {

/// The cheapest way to hand these values to a part. A feature goes in the shape that it has. Small values
/// share one input where the wrapper takes longer for an input than the engine does for a concat.
std::vector<Inlet> inlets_for(const Piece::Values& arguments, const Survey& survey, const Wrapper& wrapper);

}  // namespace onnx2expr::partition
