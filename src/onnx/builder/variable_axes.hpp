#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/build.hpp"

namespace onnx2expr::graph {

/// No length is taken to be larger. A float holds each.
inline constexpr double kLongestAxis = 0x1p24;
/// The size, or the most that a variable one can be.
inline double at_most(std::int64_t size) {
  return is_variable(size) ? kLongestAxis : static_cast<double>(size);
}
inline bool has_variable_axis(const Shape& shape) { return variable_axis(shape) >= 0; }

/// An axis whose length only a document or a query tells. Operators compute with features that stand in for
/// what is known then, and graph/variable/row_inputs.hpp puts Vespa's own expressions in their place.
struct VariableAxis {
  std::string name;
  /// A scalar.
  ir::Expr length;
  /// These two have the one mapped dimension "d0".
  ir::Expr ones;
  ir::Expr positions;
  /// The model has no result for fewer rows.
  std::int64_t shortest = 0;
  /// A row is read by its position.
  bool is_addressed = false;
  /// The first axis with which the model needs this one to be equally long; its own size if there is none.
  std::int64_t same_as = 0;

  /// For a selection (see selections.hpp): the size of its slots, and a Bool for each. It has no stand-ins.
  std::int64_t parent = 0;
  ir::Expr is_picked;
  /// Its rows are in its first slots.
  bool is_prefix = false;
  /// It has more rows than slots, or may have.
  bool is_open = false;
};

/// Each is known by the size that stands for it in shapes.
class VariableAxes {
 public:
  std::int64_t add(ir::Pool& pool);
  VariableAxis& operator[](std::int64_t size) {
    return axes_.at(static_cast<std::size_t>(kVariableSize - size));
  }
  /// Those of the inputs, and no selection.
  std::vector<std::int64_t> sizes() const;
  bool is_selection(std::int64_t size) { return is_variable(size) && (*this)[size].parent != 0; }
  bool has_selection(const Shape& shape);
  bool has_selections() const { return !by_length_.empty(); }

  /// It can be found again by the value that its mask's cells come from, and by its length.
  std::int64_t add_selection(VariableAxis selection, ir::Expr mask_source, ir::Expr length);
  std::vector<std::int64_t> selections_from(ir::Expr mask_source) const;
  std::optional<std::int64_t> selection_of_length(ir::Expr length) const;

  /// Whether the sizes are equal. Two variable ones are, since the model then needs that of its inputs.
  /// Throws where a selection meets another size than itself or 1.
  bool meet(std::int64_t first, std::int64_t second);
  std::int64_t first_of_same(std::int64_t size);
  void require_rows(std::int64_t size, std::int64_t count);
  /// Whether lengths are all that the expression reads.
  bool reads_only_lengths(ir::Expr value) const;

 private:
  std::vector<VariableAxis> axes_;
  std::unordered_map<ir::Expr, std::vector<std::int64_t>> by_mask_source_;
  std::unordered_map<ir::Expr, std::int64_t> by_length_;
};

}  // namespace onnx2expr::graph
