#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onnx2expr/tensor.hpp"

namespace onnx2expr::ir {

enum class CellType : std::uint8_t { Double, Float, BFloat16, Int8 };

std::string_view to_string(CellType cell);
/// The element type that stores such cells.
ElementType element_type(CellType cell);
/// What arithmetic on such cells gives: double stays, and the rest become float.
CellType decay(CellType cell);

struct Dimension {
  /// Stands in `size` for a dimension that has labels and no size, such as `k{}`.
  static constexpr std::int64_t kMapped = INT64_MIN;

  std::string name;
  std::int64_t size = 0;

  bool is_mapped() const { return size == kMapped; }
  bool operator==(const Dimension&) const = default;
};

using Dimensions = std::vector<Dimension>;
using Names = std::vector<std::string>;

/// A Vespa type. Dimensions sort by name, which is also the order of the cells in memory.
/// Whatever gives out sizes throws on a type with a mapped dimension, so code opts in to those by name.
class Type {
 public:
  /// A scalar, which is always a double.
  Type() = default;
  /// Sorts the dimensions; throws on a repeated name or a size below 1. With none, the type is a scalar.
  Type(CellType cell, Dimensions dimensions);
  /// Dimensions named by `axis_name`. A variable size gives a mapped one.
  static Type positional(CellType cell, const Shape& shape);

  CellType cell() const { return cell_; }
  bool is_dense() const { return cell_count_ > 0; }
  const Dimensions& dimensions() const { return require_dense().dimensions_; }
  const Dimensions& mapped_or_indexed_dimensions() const { return dimensions_; }
  /// The type with only its mapped dimensions, or only its indexed ones.
  Type mapped_part() const;
  Type dense_part() const;
  int rank() const { return static_cast<int>(dimensions_.size()); }
  bool is_scalar() const { return dimensions_.empty(); }
  std::int64_t cell_count() const { return require_dense().cell_count_; }
  /// The cells that one combination of labels has.
  std::int64_t dense_cell_count() const;
  Shape shape() const;
  Names names() const;

  /// The dimension's position, or -1.
  int axis_of(std::string_view name) const;
  bool has(std::string_view name) const { return axis_of(name) >= 0; }
  bool has_mapped(std::string_view name) const { return has(name) && dimensions_[axis_of(name)].is_mapped(); }
  /// 1 for an absent dimension. Throws for a mapped one.
  std::int64_t size_of(std::string_view name) const;

  Type with_cell(CellType cell) const { return {cell, dimensions_}; }
  Type without(const Names& names) const;

  bool operator==(const Type&) const = default;

 private:
  const Type& require_dense() const {
    if (!is_dense()) refuse_mapped();
    return *this;
  }
  [[noreturn]] void refuse_mapped() const;

  CellType cell_ = CellType::Double;
  Dimensions dimensions_;
  /// 0 with a mapped dimension.
  std::int64_t cell_count_ = 1;
};

/// "d0", "d1", ...; from rank 11 "d00", "d01", ..., so that the names sort in axis order.
std::string axis_name(int axis, int rank);

/// For example "tensor<float>(d0[1],d1[50])", "tensor(k{})" or "double".
std::string to_string(const Type& type);
/// The inverse. Throws ErrorKind::BadExpression.
Type parse_type(std::string_view text);

/// The type of a cellwise operation on both; throws if a shared dimension differs in size.
Type join_type(const Type& left, const Type& right);
Type concat_type(const Type& left, const Type& right, const std::string& dimension);

}  // namespace onnx2expr::ir
