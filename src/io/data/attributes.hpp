#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "app/resolve.hpp"
#include "io/data/tensor_values.hpp"

namespace onnx2expr::io {

/// Gives what `attribute(..)` or `tensorFromLabels(..)` and its kin return for a field that was fed so. A
/// numeric tensor gets a string's hash, and a Ragged one gets a mapped value.
/// A form that does not suit its field, such as the count of a number, is a constant and never a leaf.
class AttributeReader {
 public:
  explicit AttributeReader(const app::Leaf& leaf);

  void store(Json field, Tensor& input, std::int64_t offset) const;
  void store_unset(Tensor& input, std::int64_t offset) const;

 private:
  enum class Basic : std::uint8_t { Bool, Byte, Int, Long, Float, Double, Text, Tensor };

  Tensor mapped_value(Json field) const;
  Tensor labels_in(Json field) const;
  std::string label_of(Json value) const;
  std::string label_of(std::int64_t number) const;
  void require_collection(Json field) const;
  void store_element(Json array, Tensor& input, std::int64_t offset) const;
  void store_entry(Json set, Tensor& input, std::int64_t offset) const;
  void store_value(Json value, Tensor& input, std::int64_t offset) const;
  double number_in(Json value) const;
  double rounded(double number) const;
  double whole_number(std::int64_t number) const;

  std::string type_;
  Basic basic_ = Basic::Double;
  app::Collection collection_;
  app::Leaf::Output output_;
  std::string key_;
  /// The key as a position, or as an integer of a set.
  std::int64_t whole_key_;
  ir::Type value_type_;
  std::string label_dimension_;
  TensorReader tensor_;
};

}  // namespace onnx2expr::io
