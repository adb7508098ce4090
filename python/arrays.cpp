#include "arrays.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <utility>

#include "onnx2expr/error.hpp"
#include "onnx2expr/escape.hpp"

namespace onnx2expr::python {
namespace {

namespace nb = nanobind;
using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

struct Counterpart {
  ElementType type;
  nb::dlpack::dtype dtype;
};

constexpr nb::dlpack::dtype half_precision(nb::dlpack::dtype_code code) {
  return {.code = static_cast<std::uint8_t>(code), .bits = 16, .lanes = 1};
}

constexpr std::array kCounterparts{
    Counterpart{ElementType::Float, nb::dtype<float>()},
    Counterpart{ElementType::Double, nb::dtype<double>()},
    Counterpart{ElementType::Int64, nb::dtype<std::int64_t>()},
    Counterpart{ElementType::Int32, nb::dtype<std::int32_t>()},
    Counterpart{ElementType::Int16, nb::dtype<std::int16_t>()},
    Counterpart{ElementType::Int8, nb::dtype<std::int8_t>()},
    Counterpart{ElementType::UInt64, nb::dtype<std::uint64_t>()},
    Counterpart{ElementType::UInt32, nb::dtype<std::uint32_t>()},
    Counterpart{ElementType::UInt16, nb::dtype<std::uint16_t>()},
    Counterpart{ElementType::UInt8, nb::dtype<std::uint8_t>()},
    Counterpart{ElementType::Bool, nb::dtype<bool>()},
    Counterpart{ElementType::Float16, half_precision(nb::dlpack::dtype_code::Float)},
    Counterpart{ElementType::BFloat16, half_precision(nb::dlpack::dtype_code::Bfloat)},
};

nb::module_ numpy() { return nb::module_::import_("numpy"); }

/// Calls one of the functions that put values in a form that a tensor can borrow.
nb::object prepared(const char* function, nb::handle value) {
  try {
    return nb::module_::import_("onnx2expr._arrays").attr(function)(value);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_ValueError) &&
        !error.matches(PyExc_OverflowError))
      throw;
    throw Error(ErrorKind::BadData, std::string("expected an array of real numbers or of strings: ") +
                                        nb::str(error.value()).c_str());
  }
}

/// A name may be any object, and its text may hold what UTF-8 cannot.
std::string name_of(nb::handle name) {
  std::string text;
  if (nb::try_cast(name, text)) return text;
  return nb::bytes(nb::str(name).attr("encode")("utf-8", "backslashreplace")).c_str();
}

}  // namespace

Tensor BorrowedTensors::add(nb::handle value) {
  Array array;
  // A masked array lends its cells without the mask.
  if (!nb::try_cast(value, array, false) || nb::hasattr(value, "filled") ||
      !std::ranges::contains(kCounterparts, array.dtype(), &Counterpart::dtype)) {
    const nb::object converted = prepared("normalized", value);
    if (!nb::try_cast(converted, array, false)) {
      return Tensor::from_strings(
          nb::cast<Shape>(converted.attr("shape")),
          nb::cast<std::vector<std::string>>(converted.attr("ravel")().attr("tolist")()));
    }
  }
  const ElementType type = std::ranges::find(kCounterparts, array.dtype(), &Counterpart::dtype)->type;
  owners_.push_back(std::make_shared<Array>(array));
  return Tensor::borrow(type, Shape(array.shape_ptr(), array.shape_ptr() + array.ndim()), array.data());
}

Tensor BorrowedTensors::add_documents(nb::handle value) {
  if (Array array; nb::try_cast(value, array, false)) return add(value);
  const nb::object parts = prepared("documents", value);
  if (nb::isinstance<nb::tuple>(parts))
    return add(parts[1]).labelled(nb::cast<std::vector<std::string>>(parts[0]));
  if (!nb::isinstance<nb::list>(parts)) return add(parts);
  std::vector<Tensor> documents;
  for (const nb::handle document : parts) documents.push_back(add_documents(document));
  return Tensor::from_tensors(std::move(documents));
}

NamedTensors BorrowedTensors::add_all(const nb::dict& values) {
  NamedTensors tensors;
  for (const auto [key, value] : values) {
    const std::string name = name_of(key);
    if (!tensors.emplace(name, add_documents(value)).second)
      throw Error(ErrorKind::BadData, "two arrays are named '" + name + "'");
  }
  return tensors;
}

Table BorrowedTensors::add_table(nb::handle table) {
  Table columns{.rows = static_cast<std::int64_t>(nb::len(table))};
  for (const nb::handle name : table.attr("columns")) {
    // The function holds no reference of its own, so that it can be copied without the GIL.
    owners_.push_back(std::make_shared<nb::object>(nb::borrow(name)));
    const auto values = [this, table, name] {
      const nb::gil_scoped_acquire acquired;
      return add_documents(table[name].attr("to_numpy")());
    };
    columns.columns.push_back({name_of(name), values});
  }
  return columns;
}

nb::object to_array(const Tensor& tensor) {
  if (tensor.element_type() == ElementType::BFloat16) return to_array(tensor.cast(ElementType::Float));
  if (tensor.element_type() == ElementType::Ragged) {
    const nb::object arrays = numpy().attr("empty")(tensor.size(), "object");
    for (std::size_t position = 0; const Tensor& document : tensor.cells<Tensor>())
      arrays[nb::int_(position++)] = to_array(document);
    return arrays;
  }
  if (tensor.element_type() == ElementType::String) {
    const auto cells = tensor.cells<std::string>();
    std::vector<std::string> strings;
    for (const std::string& cell : cells) strings.push_back(as_utf8(cell));
    return numpy().attr("array")(strings, "object").attr("reshape")(tensor.shape());
  }
  auto* kept = new Tensor(tensor);
  const nb::capsule owner(kept, [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const auto dtype = std::ranges::find(kCounterparts, tensor.element_type(), &Counterpart::type)->dtype;
  return nb::ndarray<nb::numpy>(kept->mutable_bytes().data(), shape.size(), shape.data(), owner, nullptr,
                                dtype)
      .cast();
}

}  // namespace onnx2expr::python
