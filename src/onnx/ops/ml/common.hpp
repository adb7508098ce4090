#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/ops/family.hpp"

/// What the operators of ai.onnx.ml share. Where their specification is silent, they follow ONNX Runtime.
namespace onnx2expr::ops {

/// The first input as a matrix of numbers with at least one cell; a vector is one row.
Value input_rows(const Context& op);
/// A float constant from a list attribute, which must have as many entries as the shape has cells.
Value float_attribute(const Context& op, std::string_view name, const Shape& shape);
/// The cells of a tensor attribute.
std::vector<double> numbers_in(const Context& op, std::string_view name);

/// One offset for each target, from a list that may be missing.
std::vector<double> offsets_for(std::string_view name, std::vector<double> given, std::int64_t targets);
void check_length(std::string_view name, std::size_t length, std::size_t expected);
/// Refuses trees with more leaves in all than can be written out.
void check_tree_size(std::int64_t leaves);

/// A classifier's labels, which are all strings or all integers.
class Classes {
 public:
  Classes(const Context& op, std::string_view integers_attribute);

  std::int64_t count() const { return std::ssize(texts_); }
  /// The labels at these positions.
  Value at(const Value& positions) const;
  /// The same scores, with their columns named if there is one for each class.
  Value name_columns(const Value& scores) const;

 private:
  std::vector<std::string> texts_;
  Integers integers_;
};

/// Numbered as TreeEnsemble's `post_transform`.
enum class Transform : std::uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

Transform transform_of(const Context& op);
/// Over each row of a matrix.
Value transformed(const Value& scores, Transform transform);

/// How a binary classifier with one score `s` gets the score of its other class. Before a post-transform it
/// is always `-s`.
enum class OtherClass : std::uint8_t { OneMinus, Negated };
/// From one column to two, of which the second is the given class's.
Value both_classes(const Value& score, OtherClass other, Transform transform);

}  // namespace onnx2expr::ops
