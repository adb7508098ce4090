#include "app/constants/rows.hpp"

#include <memory>
#include <utility>

#include "tensor/fail.hpp"
#include "tensor/limits.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::app {

std::string label_at(const Tensor& value, std::int64_t at) {
  return value.labels().empty() ? std::to_string(at) : value.labels()[at];
}

RowCollector::RowCollector(const ir::Type& type, ElementType element)
    : type_(type), element_(element), row_cells_(type.dense_cell_count()) {}

std::span<std::byte> RowCollector::row(std::span<const std::string> labels) {
  std::string key;
  for (const std::string& label : labels.first(labels.size() - 1)) key += text("{}:{}", label.size(), label);
  key += labels.back();
  const auto [known, is_new] = rows_.try_emplace(std::move(key), rows_.size());
  if (row_cells_ > limits::kCells / std::ssize(rows_))
    fail(ErrorKind::Limit, "the {} is past the limit of {} cells", to_string(type_), limits::kCells);
  const std::size_t bytes = row_cells_ * byte_size(element_);
  if (is_new) {
    labels_.append_range(labels);
    cells_.resize(cells_.size() + bytes);
  }
  return std::span(cells_).subspan(known->second * bytes, bytes);
}

std::span<std::byte> RowCollector::new_row(std::span<const std::string> labels) {
  const std::size_t before = rows_.size();
  const std::span<std::byte> cells = row(labels);
  if (rows_.size() == before)
    fail(ErrorKind::BadData, "two rows have the labels {}", quoted_names({labels.begin(), labels.end()}));
  return cells;
}

Tensor RowCollector::value() && {
  Shape shape = type_.dense_part().shape();
  shape.insert(shape.begin(), std::ssize(rows_));
  const auto cells = std::make_shared<std::vector<std::byte>>(std::move(cells_));
  const Tensor value =
      cells->empty() ? Tensor(element_, shape) : Tensor::borrow(element_, shape, cells->data(), cells);
  return value.cast(element_type(type_.cell())).labelled(std::move(labels_));
}

}  // namespace onnx2expr::app
