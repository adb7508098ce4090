#pragma once

#include <cstdint>
#include <string_view>

#include "io/data/json.hpp"
#include "ir/type.hpp"

namespace onnx2expr::io {

/// A label may be written as a number.
std::string label_in(Json label);
/// Takes the type off a literal that begins with one, and throws unless it has the dimensions of `type`.
/// Returns them in the order in which they are written.
ir::Dimensions take_type(const ir::Type& type, std::string_view& literal);

/// Null is a missing value.
void store_cell(Json value, Tensor& input, std::int64_t offset);

/// A tensor whose shape is that of the lists. Throws if lists on one level differ in length.
Tensor nested_lists(Json lists, ElementType type);

/// Reads a number, or a dense tensor in any of the forms that Vespa has for one.
class TensorReader {
 public:
  /// With a scalar type and several cells, the value is a list.
  TensorReader(ir::Type type, std::int64_t cells) : type_(std::move(type)), cells_(cells) {}

  void store(Json value, Tensor& input, std::int64_t offset) const;
  /// As a query has it: "[1, 2]", "{{x:0}:1}", either after its type, or hexadecimal digits.
  void store_literal(std::string_view literal, Tensor& input, std::int64_t offset) const;
  void store_zeros(Tensor& input, std::int64_t offset) const;
  /// A list whose dimensions nest in this order.
  void store_in_order(const ir::Dimensions& order, std::string_view list, Tensor& input,
                      std::int64_t offset) const;
  /// `label_of` gives the text for each dimension, which is empty if the address has none.
  std::int64_t position_of(const std::function<std::string(const std::string& dimension)>& label_of) const;

 private:
  /// Returns `found` plus the number of cells in the value.
  std::int64_t store_nested(Json value, Tensor& input, std::int64_t offset, std::int64_t found) const;
  void store_hex(std::string_view digits, Tensor& input, std::int64_t offset) const;
  void store_addressed(Json cells, Tensor& input, std::int64_t offset) const;
  void store_addressed(std::string_view cells, Tensor& input, std::int64_t offset) const;

  ir::Type type_;
  std::int64_t cells_;
};

}  // namespace onnx2expr::io
