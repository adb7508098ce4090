#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/type.hpp"
#include "onnx2expr/tensor.hpp"

namespace onnx2expr::app {

/// One of a mapped value's labels, counted through all its rows.
std::string label_at(const Tensor& value, std::int64_t at);

/// Collects the rows of a mapped value as a file gives them.
class RowCollector {
 public:
  /// The cells are collected as `element`.
  RowCollector(const ir::Type& type, ElementType element);

  /// The cells of the row with these labels, which start as zeros. They move at the next call.
  std::span<std::byte> row(std::span<const std::string> labels);
  /// The same, but it throws if the row has come before.
  std::span<std::byte> new_row(std::span<const std::string> labels);
  /// With the type's cells.
  Tensor value() &&;

 private:
  const ir::Type& type_;
  ElementType element_;
  std::int64_t row_cells_;
  std::unordered_map<std::string, std::size_t> rows_;
  std::vector<std::string> labels_;
  std::vector<std::byte> cells_;
};

}  // namespace onnx2expr::app
