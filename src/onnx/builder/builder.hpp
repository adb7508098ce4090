#pragma once

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "onnx/builder/value.hpp"
#include "onnx/builder/variable_axes.hpp"

namespace onnx2expr::graph {

/// One scalar for each axis.
using Indices = std::vector<Expr>;

/// What the model needs of a run-time integer, from which the valid values of its inputs are worked out.
struct Requirement {
  Expr expression;
  Range range;
  /// False inside a branch that may not run.
  bool is_certain = true;
};

/// The keys, as a vector, with which an encoder compares the cells of a run-time value.
struct Vocabulary {
  Expr expression;
  Tensor keys;
};

/// Makes the values that have no operand. Everything else is a free function on values: see cellwise.hpp,
/// movement.hpp, indexing.hpp and reduction.hpp.
class Builder {
 public:
  explicit Builder(ir::Pool& pool) : pool_(pool) {}

  ir::Pool& pool() const { return pool_; }
  VariableAxes& axes() { return axes_; }

  /// A tensor with one number throughout becomes a fill.
  Value constant(const Tensor& tensor);
  Value constant(ElementType type, Shape shape, const std::vector<double>& cells);
  /// An Int64 vector.
  Value integers(const Integers& cells);
  Value full(ElementType type, Shape shape, double number);
  Value scalar(ElementType type, double number) { return full(type, {}, number); }
  /// The scalar 0, false or "".
  Value zero(ElementType type);
  /// The Int64 vector 0, 1, ..., count - 1. The count may be a variable size.
  Value iota(std::int64_t count);
  /// Each cell from its indices. `cell` may read other values with `at`, and is not called if there are no
  /// cells. If the caller knows that all it reads is in range, mere data movement becomes a view.
  Value generate(ElementType type, Shape shape, const std::function<Expr(const Indices&)>& cell,
                 const Range& range = {}, bool is_in_range = false);
  /// From one scalar expression for each cell, in row-major order.
  Value from_cells(ElementType type, Shape shape, const std::vector<Expr>& cells, const Range& range = {});
  /// From an expression with positional dimensions, which is cast to the cells that `type` and `range` need.
  Value wrap(ElementType type, Expr expression, const Range& range = {});
  /// The same from an expression such as `Value::compact` gives for this shape.
  Value wrap(ElementType type, Shape shape, Expr expression, const Range& range = {});
  Value sequence(Values items);

  /// Tells the user something about the node that is being lowered.
  void note(const std::string& text);
  /// The model is invalid unless the cells lie in the range.
  void require(const Value& value, double low, double high);
  /// Seeded inputs should keep the cells in the range, though the model may be valid outside it.
  void hint(const Value& value, double low, double high);
  void expect_mask(const Value& value) { require(value, 0, 1); }
  /// The requirements from this one on were made in a branch that may not run.
  void doubt_requirements(std::size_t first);
  void note_vocabulary(const Value& x, const Tensor& keys);
  /// Marks a step that passes on every small integer of its operand, and so its requirements.
  void mark_lossless(Expr expression) { lossless_.insert(expression); }

  /// The notes made since the last call.
  std::vector<std::string> take_notes();
  const std::vector<Requirement>& requirements() const { return requirements_; }
  const std::vector<Vocabulary>& vocabularies() const { return vocabularies_; }
  bool is_lossless(Expr expression) const { return lossless_.contains(expression); }

 private:
  std::shared_ptr<Value::State> make(ElementType type, Shape shape, Expr expression, const Range& range);
  Value strings(const Tensor& tensor);

  ir::Pool& pool_;
  VariableAxes axes_;
  std::int64_t value_count_ = 0;
  std::vector<std::string> notes_;
  std::vector<Requirement> requirements_;
  std::vector<Vocabulary> vocabularies_;
  std::unordered_set<Expr> lossless_;
};

/// Throws on a shape that no tensor can have.
bool has_no_cells(const Shape& shape);

/// The scalar cell at an address. A computed index must not be negative; past the end, it gives 0.
Expr at(const Value& value, const Indices& address);

}  // namespace onnx2expr::graph
