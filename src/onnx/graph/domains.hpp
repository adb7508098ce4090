#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/program.hpp"
#include "onnx/builder/builder.hpp"

namespace onnx2expr::graph {

/// What the uses of an input say about its values.
struct Domain {
  /// Values that suit every use, to draw inputs from.
  std::optional<ir::Interval> valid;
  /// Past this magnitude the model is either invalid or blind to a value's low bits.
  double significant = 0;
  /// Past this magnitude it is invalid.
  double proven = kInfinity;
};

/// What an input of this type can hold. Vespa gives it as doubles, so an integer is within 2^53.
Range input_range(ElementType type);

/// One for each input, worked back from the builder's requirements.
std::vector<Domain> input_domains(const std::vector<ir::Input>& inputs, std::span<const Expr> roots,
                                  const Builder& builder);

}  // namespace onnx2expr::graph
