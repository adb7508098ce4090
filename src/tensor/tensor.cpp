#include "onnx2expr/tensor.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "tensor/fail.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr {
namespace {

template <class Cell>
std::shared_ptr<void> allocate_objects(std::size_t count) {
  const auto objects = std::make_shared<std::vector<Cell>>(count);
  return {objects, objects->data()};
}

std::shared_ptr<void> allocate(ElementType type, std::size_t count) {
  if (type == ElementType::String) return allocate_objects<std::string>(count);
  if (type == ElementType::Ragged) return allocate_objects<Tensor>(count);
  // Aligned by hand to a cache line: the aligned allocator is several times slower on small blocks.
  constexpr std::size_t kAlignment = 64;
  const std::size_t bytes = count * byte_size(type);
  std::size_t space = bytes + kAlignment;
  auto block = std::make_shared_for_overwrite<std::byte[]>(space);
  void* cells = block.get();
  return {std::move(block), std::align(kAlignment, bytes, cells, space)};
}

void require_cells(const Shape& shape, std::int64_t count) {
  if (cell_count(shape) != count) {
    fail(ErrorKind::BadData, "shape {} needs {} values, but there are {}", to_string(shape),
         cell_count(shape), count);
  }
}

Tensor copy_as(ElementType type, const Tensor& borrowed) {
  if (type != borrowed.element_type()) return borrowed.cast(type);
  Tensor copy(type, borrowed.shape());
  std::ranges::copy(borrowed.bytes(), copy.mutable_bytes().begin());
  return copy;
}

}  // namespace

int variable_axis(const Shape& shape) {
  const auto found = std::ranges::find_if(shape, is_variable);
  return found == shape.end() ? -1 : static_cast<int>(found - shape.begin());
}

std::int64_t cell_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (is_variable(size))
      fail(ErrorKind::Unsupported, "it needs fixed sizes, but has the shape {}", to_string(shape));
    if (size < 0) fail(ErrorKind::BadData, "shape {} has a negative size", to_string(shape));
    if (__builtin_mul_overflow(count, size, &count)) {
      fail(ErrorKind::Limit, "shape {} has more cells than 64 bits can count", to_string(shape));
    }
  }
  return count;
}

std::string to_string(const Shape& shape) {
  std::string sizes;
  for (const std::int64_t size : shape) {
    if (!sizes.empty()) sizes += ',';
    sizes += size == kVariableSize ? "n"
             : is_variable(size)   ? text("n{}", 1 + kVariableSize - size)
                                   : text("{}", size);
  }
  return "[" + sizes + "]";
}

Tensor::Tensor(ElementType type, Shape shape)
    : type_(type), shape_(std::move(shape)), size_(cell_count(shape_)) {
  if (size_ > limits::kCells) {
    fail(ErrorKind::Limit, "a tensor of shape {} has {} cells, and the limit is {}", to_string(shape_), size_,
         limits::kCells);
  }
  cells_ = allocate(type, static_cast<std::size_t>(size_));
}

Tensor Tensor::borrow(ElementType type, Shape shape, const void* cells,
                      const std::shared_ptr<const void>& owner) {
  Tensor tensor;
  tensor.type_ = type;
  tensor.size_ = cell_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.cells_ = std::shared_ptr<void>(owner, const_cast<void*>(cells));
  return tensor;
}

Tensor Tensor::from_doubles(ElementType type, Shape shape, const std::vector<double>& values) {
  require_cells(shape, std::ssize(values));
  return copy_as(type, borrow(ElementType::Double, std::move(shape), values.data()));
}

Tensor Tensor::from_int64s(ElementType type, Shape shape, const std::vector<std::int64_t>& values) {
  require_cells(shape, std::ssize(values));
  return copy_as(type, borrow(ElementType::Int64, std::move(shape), values.data()));
}

Tensor Tensor::from_strings(Shape shape, std::vector<std::string> values) {
  require_cells(shape, std::ssize(values));
  const auto strings = std::make_shared<std::vector<std::string>>(std::move(values));
  return borrow(ElementType::String, std::move(shape), strings->data(), strings);
}

Tensor Tensor::from_tensors(std::vector<Tensor> values) {
  const auto tensors = std::make_shared<std::vector<Tensor>>(std::move(values));
  return borrow(ElementType::Ragged, {std::ssize(*tensors)}, tensors->data(), tensors);
}

std::vector<double> Tensor::to_doubles() const {
  const Tensor doubles = cast(ElementType::Double);
  return {doubles.cells<double>().begin(), doubles.cells<double>().end()};
}

std::vector<std::int64_t> Tensor::to_int64s() const {
  const Tensor integers = cast(ElementType::Int64);
  return {integers.cells<std::int64_t>().begin(), integers.cells<std::int64_t>().end()};
}

Tensor Tensor::reshaped(Shape shape) const {
  require_cells(shape, size_);
  return borrow(type_, std::move(shape), cells_.get(), cells_);
}

Tensor Tensor::named(std::vector<std::string> dimension_names) const {
  if (dimension_names.size() != shape_.size()) {
    fail(ErrorKind::BadData, "shape {} needs {} dimension names, but there are {}", to_string(shape_), rank(),
         dimension_names.size());
  }
  for (const std::string& name : dimension_names) {
    if (std::ranges::count(dimension_names, name) > 1)
      fail(ErrorKind::BadData, "two dimensions are named '{}'", name);
  }
  Tensor tensor = *this;
  tensor.names_ = std::move(dimension_names);
  return tensor;
}

Tensor Tensor::labelled(std::vector<std::string> labels) const {
  const std::int64_t rows = shape_.empty() ? 0 : shape_.front();
  if (!labels.empty() && (rows == 0 || std::ssize(labels) % rows != 0))
    fail(ErrorKind::BadData, "{} labels do not fit {} rows", labels.size(), rows);
  Tensor tensor = *this;
  tensor.labels_ = std::make_shared<const std::vector<std::string>>(std::move(labels));
  return tensor;
}

Tensor Tensor::labelled_as(const Tensor& other) const {
  if (other.labels_ && (shape_.empty() || shape_.front() != other.shape_.front()))
    fail(ErrorKind::BadData, "shape {} does not have the rows of {}", to_string(shape_),
         to_string(other.shape_));
  Tensor tensor = *this;
  tensor.labels_ = other.labels_;
  return tensor;
}

bool Tensor::operator==(const Tensor& other) const {
  if (type_ != other.type_ || shape_ != other.shape_) return false;
  if (labels_ != other.labels_ && !std::ranges::equal(labels(), other.labels())) return false;
  if (type_ == ElementType::Ragged) return std::ranges::equal(cells<Tensor>(), other.cells<Tensor>());
  if (type_ == ElementType::String)
    return std::ranges::equal(cells<std::string>(), other.cells<std::string>());
  return size_ == 0 || data() == other.data() || std::memcmp(data(), other.data(), byte_count()) == 0;
}

}  // namespace onnx2expr
