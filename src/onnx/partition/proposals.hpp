#pragma once

#include <span>
#include <vector>

#include "onnx/partition/cut.hpp"

namespace onnx2expr::partition {

/// The few sets of nodes that may well be faster through onnx(). `expression_costs` has each node's share of
/// the time of one run as expressions; it is empty if there is no such program.
std::vector<NodeSet> proposals(const Survey& survey, std::span<const double> expression_costs,
                               const Wrapper& wrapper);

}  // namespace onnx2expr::partition
