#pragma once

#include <array>
#include <span>
#include <string_view>

#include "onnx/graph/context.hpp"

namespace onnx2expr::ops {

/// An activation that recurrent and fused operators choose by name.
struct Activation {
  std::string_view name;
  graph::Value (*function)(const graph::Value& x, double first, double second) = nullptr;
  /// The attributes that the operator of this name has, and their values.
  std::array<std::string_view, 2> parameter_names{};
  std::array<double, 2> parameters{};

  graph::Value operator()(const graph::Value& x) const { return function(x, parameters[0], parameters[1]); }
  /// With the parameters that the node gives as attributes, whose names start with `prefix`.
  Activation with_attributes(const graph::Context& op, std::string_view prefix = "") const;
  /// If it has this parameter, takes its value off the front of `values`, unless there is none left.
  void take_parameter(std::size_t position, std::span<const float>& values);
};

/// With its default parameters. The name may be in any case.
Activation activation_named(std::string_view name);

/// Before opset 13, `axis` and every axis after it count as one.
graph::Integers softmax_axes(const graph::Value& x, std::int64_t axis, std::int64_t opset);

}  // namespace onnx2expr::ops
