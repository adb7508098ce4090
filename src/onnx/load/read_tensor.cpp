#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "onnx/load/file.hpp"
#include "onnx/load/proto.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::load {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX's raw bytes are used as they are");

using onnx::TensorProto;

// In the order of ElementType.
constexpr std::array kDataTypes{TensorProto::BOOL,    TensorProto::INT8,     TensorProto::INT16,
                                TensorProto::INT32,   TensorProto::INT64,    TensorProto::UINT8,
                                TensorProto::UINT16,  TensorProto::UINT32,   TensorProto::UINT64,
                                TensorProto::FLOAT16, TensorProto::BFLOAT16, TensorProto::FLOAT,
                                TensorProto::DOUBLE,  TensorProto::STRING};

/// IR version 14 numbers these after the last that libonnx knows.
constexpr std::array kNewerDataTypes{"float6e2m3", "float6e3m2"};
constexpr std::int64_t kFirstNewerDataType = TensorProto::INT2 + 1;

bool is_data_type(std::int64_t number) {
  return number > 0 && number < kFirstNewerDataType + std::ssize(kNewerDataTypes);
}

/// Empty for one of ONNX's types that we cannot hold.
std::optional<ElementType> checked_element_type(std::int64_t number) {
  if (!is_data_type(number)) fail(ErrorKind::BadModel, "{} is not one of ONNX's element types", number);
  return find_element_type(number);
}

Shape checked_shape(const google::protobuf::RepeatedField<std::int64_t>& sizes) {
  Shape shape(sizes.begin(), sizes.end());
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; })) {
    fail(ErrorKind::BadModel, "its shape {} has a negative size", to_string(shape));
  }
  if (cell_count(shape) > limits::kCells) {
    fail(ErrorKind::Limit, "its shape {} has {} cells, and the limit is {}. Export a smaller model",
         to_string(shape), cell_count(shape), limits::kCells);
  }
  return shape;
}

void require_count(ElementType type, const Shape& shape, std::size_t found, bool in_bytes) {
  const std::size_t needed = static_cast<std::size_t>(cell_count(shape)) * (in_bytes ? byte_size(type) : 1);
  if (found != needed) {
    fail(ErrorKind::BadModel, "{}{} needs {} {}, but has {}", to_string(type), to_string(shape), needed,
         in_bytes ? "bytes" : "values", found);
  }
}

Tensor from_bytes(ElementType type, const Shape& shape, const void* bytes, const Source& source) {
  if (source.owner && cell_count(shape) > 0) return Tensor::borrow(type, shape, bytes, source.owner);
  Tensor copy(type, shape);
  std::copy_n(static_cast<const std::byte*>(bytes), copy.bytes().size(), copy.mutable_bytes().begin());
  return copy;
}

/// A narrow type is stored in the low bytes of a wider field.
template <class Number>
Tensor from_field(ElementType type, const Shape& shape, const google::protobuf::RepeatedField<Number>& field,
                  const Source& source) {
  require_count(type, shape, field.size(), false);
  const std::size_t width = byte_size(type);
  if (width == sizeof(Number)) return from_bytes(type, shape, field.data(), source);
  Tensor tensor(type, shape);
  std::byte* cell = tensor.mutable_bytes().data();
  for (const Number number : field) {
    std::memcpy(cell, &number, width);
    cell += width;
  }
  return tensor;
}

Tensor read_cells(const TensorProto& proto, ElementType type, const Shape& shape, const Source& source) {
  if (type == ElementType::String) {
    require_count(type, shape, proto.string_data_size(), false);
    return Tensor::from_strings(shape, {proto.string_data().begin(), proto.string_data().end()});
  }
  if (proto.data_location() == TensorProto::EXTERNAL)
    return read_external_data(proto, type, shape, source.path);
  if (proto.has_raw_data()) {
    require_count(type, shape, proto.raw_data().size(), true);
    return from_bytes(type, shape, proto.raw_data().data(), source);
  }
  switch (type) {
    case ElementType::Float: return from_field(type, shape, proto.float_data(), source);
    case ElementType::Double: return from_field(type, shape, proto.double_data(), source);
    case ElementType::Int64: return from_field(type, shape, proto.int64_data(), source);
    case ElementType::UInt32:
    case ElementType::UInt64: return from_field(type, shape, proto.uint64_data(), source);
    default: return from_field(type, shape, proto.int32_data(), source);
  }
}

/// Indices are either [count] offsets or [count, rank] coordinates.
std::vector<std::int64_t> sparse_offsets(const Tensor& indices, std::int64_t count, const Shape& shape) {
  const bool has_coordinates = indices.shape() == Shape{count, std::ssize(shape)};
  if (!is_integer(indices.element_type()) || (!has_coordinates && indices.shape() != Shape{count})) {
    fail(ErrorKind::BadModel, "{} sparse values need integer indices of shape [{}] or [{},{}], not {}{}",
         count, count, count, shape.size(), to_string(indices.element_type()), to_string(indices.shape()));
  }
  const Shape sizes = has_coordinates ? shape : Shape{cell_count(shape)};
  const std::vector<std::int64_t> coordinates = indices.to_int64s();
  std::vector<std::int64_t> offsets(static_cast<std::size_t>(count));
  auto coordinate = coordinates.begin();
  for (std::int64_t& offset : offsets) {
    for (const std::int64_t size : sizes) {
      if (*coordinate < 0 || *coordinate >= size) {
        fail(ErrorKind::BadModel, "sparse index {} lies outside shape {}", *coordinate, to_string(shape));
      }
      offset = (offset * size) + *coordinate++;
    }
  }
  return offsets;
}

}  // namespace

std::optional<ElementType> find_element_type(std::int64_t data_type) {
  const auto* const found = std::ranges::find(kDataTypes, data_type);
  if (found == kDataTypes.end()) return std::nullopt;
  return static_cast<ElementType>(found - kDataTypes.begin());
}

int data_type_of(ElementType type) { return kDataTypes[static_cast<std::size_t>(type)]; }

std::string data_type_name(std::int64_t data_type) {
  if (!is_data_type(data_type)) return text("unknown type {}", data_type);
  if (data_type >= kFirstNewerDataType) return kNewerDataTypes[data_type - kFirstNewerDataType];
  return lower_case(TensorProto::DataType_Name(static_cast<TensorProto::DataType>(data_type)));
}

ElementType element_type_numbered(std::int64_t data_type) {
  if (const auto type = checked_element_type(data_type)) return *type;
  fail(ErrorKind::Unsupported, "Vespa has no cells for {}; export the model with float or 8-bit integers",
       data_type_name(data_type));
}

std::optional<ElementType> element_type_named(std::string_view name) {
  for (std::size_t position = 0; position < kDataTypes.size(); ++position) {
    const auto type = static_cast<ElementType>(position);
    if (to_string(type) == name) return type;
  }
  return std::nullopt;
}

Initializer read_tensor(const TensorProto& proto, const Source& source) {
  for (const auto& entry : proto.external_data()) {
    if (source.external_files != nullptr && entry.key() == "location")
      source.external_files->insert(source.path.substr(0, source.path.rfind('/') + 1) + entry.value());
  }
  const std::optional<ElementType> type = checked_element_type(proto.data_type());
  if (!type) return UnsupportedTensor{data_type_name(proto.data_type())};
  const Shape shape = checked_shape(proto.dims());
  // Any byte but 0 is true, and the cast makes it 1.
  if (type == ElementType::Bool) return read_cells(proto, ElementType::UInt8, shape, source).cast(*type);
  return read_cells(proto, *type, shape, source);
}

Initializer read_tensor(const onnx::SparseTensorProto& proto, const Source& source) {
  Initializer stored = read_tensor(proto.values(), source);
  const Tensor* values = std::get_if<Tensor>(&stored);
  if (values == nullptr) return stored;
  if (values->element_type() == ElementType::String) return UnsupportedTensor{"sparse string"};
  const Shape shape = checked_shape(proto.dims());

  std::vector<std::int64_t> offsets;
  if (values->size() > 0) {
    const Initializer indices = read_tensor(proto.indices(), source);
    if (!std::holds_alternative<Tensor>(indices)) fail(ErrorKind::BadModel, "sparse indices must be int64");
    offsets = sparse_offsets(std::get<Tensor>(indices), values->size(), shape);
  }
  Tensor dense(values->element_type(), shape);
  std::ranges::fill(dense.mutable_bytes(), std::byte{0});
  const std::size_t width = byte_size(dense.element_type());
  for (std::size_t position = 0; position < offsets.size(); ++position) {
    std::memcpy(&dense.mutable_bytes()[static_cast<std::size_t>(offsets[position]) * width],
                &values->bytes()[position * width], width);
  }
  return dense;
}

Attribute read_attribute(const onnx::AttributeProto& proto, const Source& source) {
  using onnx::AttributeProto;
  const auto widen = [](const Initializer& tensor) {
    return std::visit([](const auto& held) { return Attribute(held); }, tensor);
  };
  switch (proto.type()) {
    case AttributeProto::INT: return proto.i();
    case AttributeProto::FLOAT: return proto.f();
    case AttributeProto::STRING: return proto.s();
    case AttributeProto::TENSOR: return widen(read_tensor(proto.t(), source));
    case AttributeProto::SPARSE_TENSOR: return widen(read_tensor(proto.sparse_tensor(), source));
    case AttributeProto::INTS: return std::vector<std::int64_t>(proto.ints().begin(), proto.ints().end());
    case AttributeProto::FLOATS: return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case AttributeProto::STRINGS:
      return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
    case AttributeProto::UNDEFINED: fail(ErrorKind::BadModel, "it has no type");
    default: return UnsupportedTensor{AttributeProto::AttributeType_Name(proto.type())};
  }
}

}  // namespace onnx2expr::load
