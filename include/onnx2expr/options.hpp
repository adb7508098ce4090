#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnx2expr/tensor.hpp"
#include "onnx2expr/trainers.hpp"

namespace onnx2expr {

/// What feeds an input.
struct Binding {
  /// A rank feature or a function: "attribute(v)", "query(q)", "constant(c)" or "my_function".
  std::string feature;
  /// Its Vespa type, such as "tensor<bfloat16>(x[384])"; empty for the input's own.
  std::string type;
};

/// How an input whose length varies lies in its feature, which is a tensor with a row for each position.
struct VariableLength {
  /// The model's name for the axis, or else the input's.
  std::string name;
  /// The input gets the labels of the feature's first dimension, and not its cells. A second dimension, if
  /// there is one, has the positions.
  bool reads_labels = false;
  /// The model has this fixed size there, and gets zeros after the last row; 0 if it takes any length.
  std::int64_t padded_size = 0;
  /// The labels 0 to n-1 are the positions. Otherwise any labels serve.
  bool is_ordered = false;
  /// The lengths that the model has a result for. Both ends are included.
  std::int64_t shortest = 0;
  std::optional<std::int64_t> longest;
};

/// Whether parts of a model may go to Vespa's onnx() feature.
enum class OnnxUse : std::uint8_t {
  /// Those that it runs faster, and those that no expression can state.
  Auto,
  Never,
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
  /// By default `Auto` for a package. Otherwise the profile is expressions alone, unless those cannot state
  /// the model or would be far too slow.
  std::optional<OnnxUse> onnx;
  TrainerOptions trainer;
  /// The document's inputs whose work may be done at feed time.
  std::vector<std::string> store;
  /// Also stores the vector that the score rises with, in a field with a nearest-neighbour index.
  bool retrieve = false;
};

}  // namespace onnx2expr
