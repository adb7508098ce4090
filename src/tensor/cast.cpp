#include <cmath>
#include <concepts>
#include <limits>
#include <utility>

#include "onnx2expr/tensor.hpp"
#include "tensor/cells.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr {
namespace {

// Cells that share their storage type with an integer.
struct Bool {
  std::uint8_t bits;
};
struct Float16 {
  std::uint16_t bits;
};
struct BFloat16 {
  std::uint16_t bits;
};

template <class Visit>
auto with_cell_type(ElementType type, const Visit& visit) {
  switch (type) {
    case ElementType::Bool: return visit(Bool{});
    case ElementType::Int8: return visit(std::int8_t{});
    case ElementType::Int16: return visit(std::int16_t{});
    case ElementType::Int32: return visit(std::int32_t{});
    case ElementType::Int64: return visit(std::int64_t{});
    case ElementType::UInt8: return visit(std::uint8_t{});
    case ElementType::UInt16: return visit(std::uint16_t{});
    case ElementType::UInt32: return visit(std::uint32_t{});
    case ElementType::UInt64: return visit(std::uint64_t{});
    case ElementType::Float16: return visit(Float16{});
    case ElementType::BFloat16: return visit(BFloat16{});
    case ElementType::Float: return visit(float{});
    case ElementType::Double: return visit(double{});
    case ElementType::String:
    case ElementType::Ragged: break;
  }
  fail(ErrorKind::BadData, "strings and numbers do not convert to each other");
}

std::uint8_t number_in(Bool cell) { return cell.bits != 0 ? 1 : 0; }
float number_in(Float16 cell) { return from_float16(cell.bits); }
float number_in(BFloat16 cell) { return from_bfloat16(cell.bits); }
auto number_in(auto cell) { return cell; }

template <class To, class From>
To convert(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::same_as<To, Bool>) {
    return {static_cast<std::uint8_t>(value != 0)};
  } else if constexpr (std::same_as<To, Float16>) {
    return {to_float16(static_cast<double>(value))};
  } else if constexpr (std::same_as<To, BFloat16>) {
    return {to_bfloat16(static_cast<double>(value))};
  } else if constexpr (std::floating_point<To>) {
    return static_cast<To>(value);
  } else if constexpr (std::floating_point<From>) {
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    if (std::cmp_less(value, Limits::min())) return Limits::min();
    return std::cmp_greater(value, Limits::max()) ? Limits::max() : static_cast<To>(value);
  }
}

}  // namespace

double Tensor::at(std::int64_t offset) const {
  return with_cell_type(type_,
                        [&]<class Cell>(Cell) { return convert<double>(number_in(cells<Cell>()[offset])); });
}

Tensor Tensor::cast(ElementType type) const {
  if (type == type_) return *this;
  Tensor result(type, shape_);
  result.names_ = names_;
  with_cell_type(type_, [&]<class From>(From) {
    with_cell_type(type, [&]<class To>(To) {
      To* target = result.mutable_cells<To>().data();
      for (const From cell : cells<From>()) *target++ = convert<To>(number_in(cell));
    });
  });
  return result;
}

}  // namespace onnx2expr
