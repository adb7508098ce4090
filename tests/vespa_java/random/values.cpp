#include "vespa_java/random/values.hpp"

#include <fmt/ranges.h>

#include <bit>
#include <functional>
#include <numeric>
#include <span>

#include "tensor/fail.hpp"

namespace onnx2expr::testing::random {
namespace {

using Kind = Type::Kind;

std::string in_quotes(const std::string& value) { return '"' + value + '"'; }

std::vector<double> random_cells(Dice& dice, const Type& type) {
  std::vector<double> cells(static_cast<std::size_t>(type.cells()));
  for (double& cell : cells) cell = type.element == "int8" ? dice.between(-9, 9) : dice.quarter();
  return cells;
}

std::string nested(std::span<const double> cells, std::span<const int> sizes) {
  if (sizes.empty()) return text("{}", cells.front());
  const std::size_t step = cells.size() / static_cast<std::size_t>(sizes.front());
  std::vector<std::string> rows;
  for (std::size_t at = 0; at < cells.size(); at += step)
    rows.push_back(nested(cells.subspan(at, step), sizes.subspan(1)));
  return text("[{}]", fmt::join(rows, ", "));
}

std::string hex(const std::vector<double>& cells, const std::string& cell_type) {
  std::string digits;
  for (const double cell : cells) {
    const auto as_float = std::bit_cast<std::uint32_t>(static_cast<float>(cell));
    if (cell_type == "int8") digits += text("{:02X}", static_cast<int>(cell) & 0xff);
    if (cell_type == "bfloat16") digits += text("{:04X}", as_float >> 16);
    if (cell_type == "float") digits += text("{:08X}", as_float);
    if (cell_type == "double") digits += text("{:016X}", std::bit_cast<std::uint64_t>(cell));
  }
  return in_quotes(digits);
}

std::string addressed_cells(const std::vector<double>& cells, const Type& type) {
  std::vector<std::string> entries;
  for (std::size_t cell = 0; cell < cells.size(); ++cell) {
    std::vector<std::string> address;
    std::size_t rest = cell;
    for (std::size_t axis = type.sizes.size(); axis-- > 0;) {
      const auto size = static_cast<std::size_t>(type.sizes[axis]);
      address.push_back(text(R"("{}": "{}")", type.dimension(axis), rest % size));
      rest /= size;
    }
    entries.push_back(text(R"({{"address": {{{}}}, "value": {}}})", fmt::join(address, ", "), cells[cell]));
  }
  return text(R"({{"cells": [{}]}})", fmt::join(entries, ", "));
}

std::string dense_json(Dice& dice, const Type& type) {
  std::vector<double> cells = random_cells(dice, type);
  // A bfloat16 cell must cut this one.
  if (type.element != "int8" && dice.chance(30)) cells.front() = dice.weight();
  switch (dice.between(0, 4)) {
    case 0: return text("[{}]", fmt::join(cells, ", "));
    case 1: return nested(cells, type.sizes);
    case 2: return text(R"({{"values": [{}]}})", fmt::join(cells, ", "));
    case 3: return text(R"({{"values": {}}})", hex(cells, type.element));
    default: return addressed_cells(cells, type);
  }
}

std::string element_json(Dice& dice, const std::string& type) {
  if (type == "string") return in_quotes(random_category(dice));
  if (type == "float" || type == "double")
    return text("{}", dice.chance(70) ? dice.quarter() : dice.weight());
  // An attribute takes its type's lowest value for "unset".
  if (type == "byte" && dice.chance(10)) return "-128";
  return text("{}", dice.between(-3, 9));
}

/// Some of the keys, each with a value.
std::string object_json(Dice& dice, std::initializer_list<std::string_view> keys) {
  std::vector<std::string> entries;
  for (const std::string_view key : keys) {
    if (dice.chance(60)) entries.push_back(text(R"("{}": {})", key, dice.between(-3, 9)));
  }
  return text("{{{}}}", fmt::join(entries, ", "));
}

}  // namespace

std::string Type::dimension(std::size_t index) const {
  return has_numbered_dimensions ? text("d{}", index) : text("{:c}", static_cast<char>('x' + index));
}

int Type::cells() const { return std::reduce(sizes.begin(), sizes.end(), 1, std::multiplies()); }

std::string Type::spelled() const {
  if (kind == Kind::Array) return text("array<{}>", element);
  if (kind == Kind::WeightedSet) return text("weightedset<{}>", element);
  if (kind == Kind::Mapped) return text("tensor<{}>(key{{}})", element);
  if (kind != Kind::Dense) return element;
  std::vector<std::string> dimensions;
  dimensions.reserve(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) dimensions.push_back(text("{}[{}]", dimension(i), sizes[i]));
  return text("tensor<{}>({})", element, fmt::join(dimensions, ","));
}

Type random_dense(Dice& dice) {
  const std::vector<std::vector<int>> shapes{{3}, {3}, {3}, {5}, {1}, {1, 3}, {2, 3}};
  return {.kind = Kind::Dense,
          .element = dice.word({"float", "float", "double", "bfloat16", "int8"}),
          .sizes = dice.pick(shapes),
          .has_numbered_dimensions = dice.chance(30)};
}

Type random_field_type(Dice& dice) {
  switch (dice.between(0, 11)) {
    case 0: return {Kind::Flag, "bool"};
    case 1: return {Kind::Text, "string"};
    case 2:
    case 3: return {Kind::Array, dice.word({"int", "long", "byte", "float", "double", "string"})};
    case 4: return {Kind::WeightedSet, dice.word({"string", "int", "long"})};
    case 5: return dice.chance(40) ? Type{Kind::Mapped, "float"} : Type{Kind::Dense, "int8", {1}};
    case 6:
    case 7: return random_dense(dice);
    default: return {Kind::Number, dice.word({"int", "long", "byte", "float", "double"})};
  }
}

std::string random_category(Dice& dice) {
  return dice.word({"red", "red", "green", "Red", "7", "07", "7d", ""});
}

std::string field_json(Dice& dice, const Type& type) {
  switch (type.kind) {
    case Kind::Flag: return dice.word({"true", "true", "false", R"("true")", "1"});
    case Kind::Number: {
      const std::string number = element_json(dice, type.element);
      return dice.chance(10) ? in_quotes(number) : number;
    }
    case Kind::Text: return element_json(dice, type.element);
    case Kind::Array: {
      std::vector<std::string> elements(static_cast<std::size_t>(dice.between(0, 3)));
      for (std::string& element : elements) element = element_json(dice, type.element);
      // The container cannot read it as a label.
      std::erase(elements, in_quotes(""));
      return text("[{}]", fmt::join(elements, ", "));
    }
    case Kind::WeightedSet:
      return type.element == "string" ? object_json(dice, {"red", "green", "7"})
                                      : object_json(dice, {"1", "7"});
    case Kind::Mapped: return text(R"({{"cells": {}}})", object_json(dice, {"red", "green"}));
    case Kind::Dense: return dense_json(dice, type);
  }
  return "";
}

std::string query_json(Dice& dice, const Type& type) {
  if (type.kind == Kind::Text) return in_quotes(random_category(dice));
  const std::string value = type.kind == Kind::Dense ? nested_cells(dice, type) : text("{}", dice.quarter());
  if (type.kind == Kind::Dense && dice.chance(15)) return hex(random_cells(dice, type), type.element);
  return dice.chance(25) ? in_quotes(value) : value;
}

std::string nested_cells(Dice& dice, const Type& type) {
  return nested(random_cells(dice, type), type.sizes);
}

}  // namespace onnx2expr::testing::random
