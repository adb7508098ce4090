#pragma once

#include "opt/forms.hpp"

/// Tells the arithmetic that the model itself rounds from that which it may get exactly.
///
/// Times 0.3172, a timestamp is off by up to 32, and no other order of the work is any worse. Times 1 and -1,
/// two timestamps cancel exactly, and nearly every other order loses that.
namespace onnx2expr::opt {

/// A whole number, or one as short as 0.5 or 0.375. Not 0.
bool is_round(double number);
/// Of a value that reads no feature.
bool has_round_cell(Expr constant);

/// Whether the weights are constants that round the terms of each sum over `summed`, so that the terms may
/// be scaled and regrouped. No sum may have a whole number for a weight, or round numbers for half of them.
bool are_learned(Expr weights, const Names& summed);
inline bool is_learned(const Linear& layer) { return are_learned(layer.weights, layer.summed); }

/// Whether each cell of a constant is 0, or far from overflow and underflow, so that it can move into
/// weights.
bool is_moderate(Expr constant);
/// Whether the largest cell of a constant is far from overflow and underflow, even times another such.
bool has_moderate_size(Expr constant);

}  // namespace onnx2expr::opt
