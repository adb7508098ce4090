#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "vespa_java/random/dice.hpp"

/// Fields and query inputs of random types, and their values in each form of JSON that Vespa takes.
namespace onnx2expr::testing::random {

struct Type {
  enum class Kind : std::uint8_t { Number, Flag, Text, Array, WeightedSet, Dense, Mapped };

  Kind kind = Kind::Number;
  /// Of the value, an element or a cell, such as "int".
  std::string element = "double";
  /// For a dense tensor. Its dimensions are named in order by the letters from `x`, or else `d0`, `d1`.
  std::vector<int> sizes;
  bool has_numbered_dimensions = false;

  std::string dimension(std::size_t index) const;
  int cells() const;
  /// As a schema writes it.
  std::string spelled() const;
};

Type random_dense(Dice& dice);
Type random_field_type(Dice& dice);

/// Strings that fields and queries hold. The container reads some of them as numbers.
std::string random_category(Dice& dice);

std::string field_json(Dice& dice, const Type& type);
std::string query_json(Dice& dice, const Type& type);
/// A dense tensor's cells as nested lists.
std::string nested_cells(Dice& dice, const Type& type);

}  // namespace onnx2expr::testing::random
