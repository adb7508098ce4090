#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/type.hpp"
#include "onnx/load/model.hpp"
#include "onnx2expr/options.hpp"

namespace onnx2expr::graph {

/// By input name. An input that is no tensor of a type that we can hold is in none of these.
struct InputShapes {
  std::map<std::string, Shape> shapes;
  /// With the input's element type and shape. An input with no cells counts as pinned.
  std::map<std::string, Tensor> pins;
  /// The inputs whose leading size nothing gave, each with the option that would give it.
  std::map<std::string, std::string> assumed_batches;
};

/// Applies the options to the declared shapes. An open leading axis gets the size 1.
InputShapes resolve_shapes(const load::Graph& graph, const ModelOptions& options);

/// The Vespa type that the user gave for an input, if any.
std::optional<ir::Type> bound_type(const std::string& input, const ModelOptions& options);

/// For a message: the first few items, each after the separator, and a count of the rest.
std::string first_few(const std::vector<std::string>& items, std::string_view separator);

std::vector<std::string> names_of(const std::vector<load::ValueInfo>& values);

}  // namespace onnx2expr::graph
