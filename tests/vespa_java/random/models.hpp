#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnx2expr/tensor.hpp"
#include "vespa_java/random/expressions.hpp"

namespace onnx2expr::testing::random {

struct ModelInput {
  std::string name;
  Shape shape;
  /// One for each cell, or else one for them all.
  std::vector<std::string> expressions;
  bool is_by_columns = false;
};

struct Model {
  std::string onnx;
  /// Those of float cells.
  std::vector<ModelInput> inputs;
  /// What feeds the string input `category`, if it has one.
  std::optional<std::string> category;
  /// What feeds each input whose length varies, by its name.
  std::map<std::string, std::string> variable_inputs;
  /// For `--score`; empty if the model implies it.
  std::string score;
};

/// A forest or a small network, with its inputs bound to expressions. The first input is `x`.
Model random_model(Dice& dice, const Vocabulary& vocabulary, bool may_take_strings);

}  // namespace onnx2expr::testing::random
