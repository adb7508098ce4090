#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "onnx2expr/tensor.hpp"

namespace onnx2expr {

/// What feeds an input.
struct Binding {
  /// A rank feature or a function: "attribute(v)", "query(q)", "constant(c)" or "my_function".
  std::string feature;
  /// Its Vespa type, such as "tensor<bfloat16>(x[384])"; empty for the input's own.
  std::string type;
};

/// How to read a model. The maps are by input name, except `dims`.
struct ModelOptions {
  /// The size of each symbolic dimension.
  std::map<std::string, std::int64_t> dims;
  std::map<std::string, Shape> shapes;
  /// Values fixed at compile time. They are converted to the input's element type and shape.
  std::map<std::string, Tensor> pins;
  std::map<std::string, Binding> inputs;
  /// One scalar feature or expression for each column.
  std::map<std::string, std::vector<std::string>> features;
  /// "OUTPUT", "OUTPUT:INDEX" or "OUTPUT=LABEL"; or a ranking expression over those, such as "ctr * cvr".
  std::string score;
  /// Nodes or values to expose in results.
  std::vector<std::string> match_features;
  bool optimize = true;
};

}  // namespace onnx2expr
