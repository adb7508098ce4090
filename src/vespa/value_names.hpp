#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/program.hpp"

namespace onnx2expr::vespa {

/// By a node's name, what to call it in the profile: "layer/step", or a step alone. A node that is not here
/// goes by its name.
using NodeLabels = std::unordered_map<std::string, std::string>;

/// Says what to call the values of a program, in the words of its model. Each answer is a hint for a
/// NameTable, and is empty if the model has no word for the value.
class ValueNames {
 public:
  ValueNames(const ir::Program& program, const NodeLabels& labels);

  /// The input that the value only reads, the node that it finishes, or the node that it is a step of.
  std::string of_function(ir::Expr value) const;
  /// Its layer and its role there, such as "fc.0/weights".
  std::string of_constant(ir::Expr constant) const;

 private:
  /// Where the first reader of a value has it.
  struct Place {
    /// The label of the node that the reader is a part of.
    std::string_view node;
    /// The first reader that does more than rename or cast it.
    ir::Expr reader;
    bool is_index = false;
  };

  std::string_view label_of(const std::string& node) const;
  std::string_view main_label(const std::vector<std::string>& nodes) const;
  std::string of_input_cells(ir::Expr value) const;

  const ir::Program& program_;
  const NodeLabels& labels_;
  /// By id.
  std::vector<Place> places_;
  std::unordered_map<ir::Expr, std::string_view> input_names_;
};

}  // namespace onnx2expr::vespa
