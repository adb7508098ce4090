#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "emit/emit.hpp"

namespace onnx2expr::emit {

/// Says what to call the values of a program, in the words of its model. Each answer is a hint for a
/// NameTable, and is empty if the model has no word for the value.
class ValueNames {
 public:
  ValueNames(const expr::Program& program, const NodeLabels& labels);

  /// The input that the value only reads, the node that it finishes, or the node that it is a step of.
  std::string of_function(expr::Expr value) const;
  /// Its layer and its role there, such as "fc.0/weights".
  std::string of_constant(expr::Expr constant) const;

 private:
  /// Where the first reader of a value has it.
  struct Place {
    /// The label of the node that the reader is a part of.
    std::string_view node;
    /// The first reader that does more than rename or cast it.
    expr::Expr reader;
    bool is_index = false;
  };

  std::string_view label_of(const std::string& node) const;
  std::string_view main_label(const std::vector<std::string>& nodes) const;
  std::string of_input_cells(expr::Expr value) const;

  const expr::Program& program_;
  const NodeLabels& labels_;
  /// By id.
  std::vector<Place> places_;
  std::unordered_map<expr::Expr, std::string_view> input_names_;
};

}  // namespace onnx2expr::emit
