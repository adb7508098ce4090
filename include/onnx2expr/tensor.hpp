#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnx2expr {

enum class ElementType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float,
  Double,
  String,
  /// Each cell is a Tensor with a length of its own, such as one document's tokens.
  Ragged,
};

/// ONNX's name for the type, such as "float16".
std::string_view to_string(ElementType type);
/// Bytes in one cell. A String cell is a std::string, and a Ragged one a Tensor.
std::size_t byte_size(ElementType type);
bool is_floating(ElementType type);
/// Signed and unsigned integers; not Bool.
bool is_integer(ElementType type);

using Shape = std::vector<std::int64_t>;

/// In the shape of an input, this or a lower number stands for a length that varies. Axes with the same
/// number have the same length.
inline constexpr std::int64_t kVariableSize = -(std::int64_t{1} << 40);
constexpr bool is_variable(std::int64_t size) { return size <= kVariableSize; }
/// The first axis whose length varies, or -1.
int variable_axis(const Shape& shape);

/// Throws on a negative size, or a count that overflows.
std::int64_t cell_count(const Shape& shape);
/// For example "[1,50]", or "[1,n,50]" with a length that varies.
std::string to_string(const Shape& shape);

/// A dense value in row-major order. Copies share their cells.
class Tensor {
 public:
  /// A float vector with no cells.
  Tensor() = default;
  /// Numeric cells are left for the caller to write.
  Tensor(ElementType type, Shape shape);

  /// Uses cells that live elsewhere, without a copy. `owner`, if given, is kept alive with them.
  static Tensor borrow(ElementType type, Shape shape, const void* cells,
                       const std::shared_ptr<const void>& owner = nullptr);
  /// Converts as `cast` does.
  static Tensor from_doubles(ElementType type, Shape shape, const std::vector<double>& values);
  static Tensor from_int64s(ElementType type, Shape shape, const std::vector<std::int64_t>& values);
  static Tensor from_strings(Shape shape, std::vector<std::string> values);
  /// A Ragged vector.
  static Tensor from_tensors(std::vector<Tensor> values);

  ElementType element_type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  std::int64_t size() const { return size_; }
  /// One for each axis, or none at all.
  const std::vector<std::string>& dimension_names() const { return names_; }
  /// For the value of a Vespa tensor with mapped dimensions, whose leading axis has its rows: the labels of
  /// each row in turn, in the order of those dimensions' names. With none, the rows are labelled 0, 1, 2 and
  /// so on.
  std::span<const std::string> labels() const { return labels_ ? *labels_ : std::span<const std::string>(); }

  std::span<const std::byte> bytes() const { return {data(), byte_count()}; }
  std::span<std::byte> mutable_bytes() { return {data(), byte_count()}; }
  /// `Cell` must be the stored type: std::uint8_t for Bool, std::uint16_t for the 16-bit floats.
  template <class Cell>
  std::span<const Cell> cells() const {
    return {static_cast<const Cell*>(cells_.get()), static_cast<std::size_t>(size_)};
  }
  template <class Cell>
  std::span<Cell> mutable_cells() {
    return {static_cast<Cell*>(cells_.get()), static_cast<std::size_t>(size_)};
  }

  /// The numeric cell at a row-major offset.
  double at(std::int64_t offset) const;
  std::vector<double> to_doubles() const;
  std::vector<std::int64_t> to_int64s() const;

  /// Rounds to the nearest for a floating type; truncates and saturates for an integer, with NaN as 0.
  Tensor cast(ElementType type) const;
  /// The same cells in another shape, without dimension names or labels.
  Tensor reshaped(Shape shape) const;
  /// The same cells with a distinct name for each axis.
  Tensor named(std::vector<std::string> dimension_names) const;
  /// The same cells with as many labels for each row. Only a copy of the tensor keeps them.
  Tensor labelled(std::vector<std::string> labels) const;
  /// The same cells with the labels of a tensor that has as many rows.
  Tensor labelled_as(const Tensor& other) const;

  /// Same type, shape, labels and bits.
  bool operator==(const Tensor& other) const;

 private:
  std::byte* data() const { return static_cast<std::byte*>(cells_.get()); }
  std::size_t byte_count() const { return static_cast<std::size_t>(size_) * byte_size(type_); }

  ElementType type_ = ElementType::Float;
  Shape shape_{0};
  std::int64_t size_ = 0;
  std::shared_ptr<void> cells_;
  std::vector<std::string> names_;
  std::shared_ptr<const std::vector<std::string>> labels_;
};

}  // namespace onnx2expr
