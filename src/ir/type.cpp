#include "ir/type.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "tensor/fail.hpp"

namespace onnx2expr::ir {
namespace {

CellType join_cell(const Type& left, const Type& right) {
  if (left.is_scalar()) return decay(right.cell());
  if (right.is_scalar()) return decay(left.cell());
  return left.cell() == CellType::Double || right.cell() == CellType::Double ? CellType::Double
                                                                             : CellType::Float;
}

Dimensions unite(const Type& left, const Type& right) {
  Dimensions dimensions = left.mapped_or_indexed_dimensions();
  for (const Dimension& dimension : right.mapped_or_indexed_dimensions()) {
    const int axis = left.axis_of(dimension.name);
    if (axis < 0) {
      dimensions.push_back(dimension);
    } else if (dimensions[axis] != dimension) {
      fail(ErrorKind::BadExpression, "{} and {} differ in the size of {}", to_string(left), to_string(right),
           dimension.name);
    }
  }
  return dimensions;
}

}  // namespace

std::string_view to_string(CellType cell) {
  constexpr std::array<std::string_view, 4> kNames{"double", "float", "bfloat16", "int8"};
  return kNames[static_cast<std::size_t>(cell)];
}

ElementType element_type(CellType cell) {
  constexpr std::array kTypes{ElementType::Double, ElementType::Float, ElementType::BFloat16,
                              ElementType::Int8};
  return kTypes[static_cast<std::size_t>(cell)];
}

CellType decay(CellType cell) { return cell == CellType::Double ? cell : CellType::Float; }

Type::Type(CellType cell, Dimensions dimensions)
    : cell_(dimensions.empty() ? CellType::Double : cell), dimensions_(std::move(dimensions)) {
  std::ranges::sort(dimensions_, {}, &Dimension::name);
  const auto repeated = std::ranges::adjacent_find(dimensions_, {}, &Dimension::name);
  if (repeated != dimensions_.end()) {
    fail(ErrorKind::BadExpression, "a type has two dimensions named {}", repeated->name);
  }
  for (const Dimension& dimension : dimensions_) {
    if (dimension.is_mapped()) {
      cell_count_ = 0;
    } else if (dimension.size < 1) {
      fail(ErrorKind::BadExpression, "dimension {} has size {}, but Vespa needs at least 1", dimension.name,
           dimension.size);
    } else if (__builtin_mul_overflow(cell_count_, dimension.size, &cell_count_)) {
      fail(ErrorKind::Limit, "{} has more cells than 64 bits can count", to_string(*this));
    }
  }
}

Type Type::positional(CellType cell, const Shape& shape) {
  Dimensions dimensions;
  const int rank = static_cast<int>(shape.size());
  dimensions.reserve(rank);
  for (int axis = 0; axis < rank; ++axis)
    dimensions.push_back(
        {axis_name(axis, rank), is_variable(shape[axis]) ? Dimension::kMapped : shape[axis]});
  return {cell, std::move(dimensions)};
}

Type Type::mapped_part() const {
  Dimensions kept = dimensions_;
  std::erase_if(kept, std::not_fn(&Dimension::is_mapped));
  return {cell_, std::move(kept)};
}

Type Type::dense_part() const { return without(mapped_part().names()); }

std::int64_t Type::dense_cell_count() const { return is_dense() ? cell_count_ : dense_part().cell_count(); }

void Type::refuse_mapped() const {
  fail(ErrorKind::BadExpression, "expected a number or a dense tensor, but {} has a mapped dimension",
       to_string(*this));
}

Shape Type::shape() const {
  Shape shape(dimensions().size());
  std::ranges::transform(dimensions_, shape.begin(), &Dimension::size);
  return shape;
}

Names Type::names() const {
  Names names(dimensions_.size());
  std::ranges::transform(dimensions_, names.begin(), &Dimension::name);
  return names;
}

int Type::axis_of(std::string_view name) const {
  const auto found = std::ranges::find(dimensions_, name, &Dimension::name);
  return found == dimensions_.end() ? -1 : static_cast<int>(found - dimensions_.begin());
}

std::int64_t Type::size_of(std::string_view name) const {
  const int axis = axis_of(name);
  if (axis < 0) return 1;
  if (dimensions_[axis].is_mapped()) refuse_mapped();
  return dimensions_[axis].size;
}

Type Type::without(const Names& names) const {
  Dimensions kept = dimensions_;
  std::erase_if(kept,
                [&](const Dimension& dimension) { return std::ranges::contains(names, dimension.name); });
  return {cell_, std::move(kept)};
}

std::string axis_name(int axis, int rank) {
  const std::string digits = std::to_string(axis);
  const std::size_t width = std::max(digits.size(), std::to_string(std::max(rank, 1) - 1).size());
  return "d" + std::string(width - digits.size(), '0') + digits;
}

std::string to_string(const Type& type) {
  if (type.is_scalar()) return "double";
  std::string result =
      type.cell() == CellType::Double ? "tensor(" : text("tensor<{}>(", to_string(type.cell()));
  for (const Dimension& dimension : type.mapped_or_indexed_dimensions())
    result += dimension.name + (dimension.is_mapped() ? "{}," : text("[{}],", dimension.size));
  result.back() = ')';
  return result;
}

Type join_type(const Type& left, const Type& right) {
  if (left.is_scalar() && right.is_scalar()) return {};
  return {join_cell(left, right), unite(left, right)};
}

Type concat_type(const Type& left, const Type& right, const std::string& dimension) {
  Dimensions dimensions = unite(left.without({dimension}), right.without({dimension}));
  dimensions.push_back({dimension, left.size_of(dimension) + right.size_of(dimension)});
  CellType cell = join_cell(left, right);
  if (right.is_scalar() || left.cell() == right.cell()) cell = left.cell();
  if (left.is_scalar()) cell = right.cell();
  return {cell, std::move(dimensions)};
}

}  // namespace onnx2expr::ir
