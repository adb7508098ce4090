#include <algorithm>
#include <bit>
#include <cstring>

#include "app/constants/constants.hpp"
#include "app/constants/rows.hpp"
#include "tensor/fail.hpp"

// Vespa's typed binary format: a header with the type, then the cells in row-major order, with
// its labels before each row of a mapped tensor. All is big-endian.
namespace onnx2expr::app {
namespace {

constexpr std::uint32_t kHasMapped = 1;
constexpr std::uint32_t kHasIndexed = 2;
constexpr std::uint32_t kHasCellType = 4;
/// An integer is one byte below this, and otherwise four bytes with the top bit set.
constexpr std::uint32_t kFirstLongInteger = 0x80;

template <class Word>
void copy_words(const void* source, void* target, std::size_t bytes) {
  for (std::size_t offset = 0; offset < bytes; offset += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, static_cast<const std::byte*>(source) + offset, sizeof(Word));
    if constexpr (std::endian::native == std::endian::little) word = std::byteswap(word);
    std::memcpy(static_cast<std::byte*>(target) + offset, &word, sizeof(Word));
  }
}

/// To or from big-endian.
void copy_cells(ir::CellType cell, const void* source, void* target, std::size_t bytes) {
  switch (cell) {
    case ir::CellType::Double: return copy_words<std::uint64_t>(source, target, bytes);
    case ir::CellType::Float: return copy_words<std::uint32_t>(source, target, bytes);
    case ir::CellType::BFloat16: return copy_words<std::uint16_t>(source, target, bytes);
    case ir::CellType::Int8: return copy_words<std::uint8_t>(source, target, bytes);
  }
}

void append_integer(std::string& bytes, std::size_t value) {
  if (value >= kFirstLongInteger) {
    bytes += static_cast<char>((value >> 24) | kFirstLongInteger);
    bytes += static_cast<char>(value >> 16);
    bytes += static_cast<char>(value >> 8);
  }
  bytes += static_cast<char>(value);
}

std::string_view take(std::string_view& bytes, std::size_t count) {
  if (count > bytes.size()) fail(ErrorKind::BadData, "the binary tensor is cut short");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::uint32_t take_integer(std::string_view& bytes) {
  std::uint32_t value = static_cast<std::uint8_t>(take(bytes, 1).front());
  if (value < kFirstLongInteger) return value;
  value -= kFirstLongInteger;
  for (const char byte : take(bytes, 3)) value = (value << 8) | static_cast<std::uint8_t>(byte);
  return value;
}

void append_text(std::string& bytes, std::string_view text) {
  append_integer(bytes, text.size());
  bytes += text;
}

std::string header_of(const ir::Type& type) {
  std::string bytes;
  const ir::Names mapped = type.mapped_part().names();
  const ir::Type dense = type.dense_part();
  const bool is_double = type.cell() == ir::CellType::Double;
  const bool has_indexed = mapped.empty() || !dense.is_scalar();
  append_integer(bytes, (mapped.empty() ? 0 : kHasMapped) | (has_indexed ? kHasIndexed : 0) |
                            (is_double ? 0 : kHasCellType));
  // CellType has the numbers of this format.
  if (!is_double) append_integer(bytes, static_cast<std::size_t>(type.cell()));
  if (!mapped.empty()) append_integer(bytes, mapped.size());
  for (const std::string& name : mapped) append_text(bytes, name);
  if (has_indexed) append_integer(bytes, dense.dimensions().size());
  for (const ir::Dimension& dimension : dense.dimensions()) {
    append_text(bytes, dimension.name);
    append_integer(bytes, static_cast<std::size_t>(dimension.size));
  }
  return bytes;
}

void write_rows(const ir::Type& type, const Tensor& value, const io::Sink& sink) {
  std::string bytes = header_of(type);
  const std::int64_t rows = value.shape().front();
  const int width = type.mapped_part().rank();
  const std::size_t row_bytes = type.dense_cell_count() * byte_size(value.element_type());
  append_integer(bytes, static_cast<std::size_t>(rows));
  for (std::int64_t row = 0; row < rows; ++row) {
    for (int column = 0; column < width; ++column) append_text(bytes, label_at(value, row * width + column));
    bytes.resize(bytes.size() + row_bytes);
    copy_cells(type.cell(), &value.bytes()[row * row_bytes], &bytes[bytes.size() - row_bytes], row_bytes);
    if (bytes.size() < io::kPieceBytes) continue;
    sink(bytes);
    bytes.clear();
  }
  sink(bytes);
}

Tensor take_rows(const ir::Type& type, std::string_view bytes) {
  RowCollector rows(type, element_type(type.cell()));
  std::vector<std::string> labels(static_cast<std::size_t>(type.mapped_part().rank()));
  const std::size_t row_bytes = type.dense_cell_count() * byte_size(element_type(type.cell()));
  for (std::uint32_t count = take_integer(bytes); count > 0; --count) {
    for (std::string& label : labels) label = take(bytes, take_integer(bytes));
    const std::string_view cells = take(bytes, row_bytes);
    const std::span<std::byte> row = rows.new_row(labels);
    copy_cells(type.cell(), cells.data(), row.data(), row.size());
  }
  if (!bytes.empty())
    fail(ErrorKind::BadData, "the binary tensor has {} bytes after its last row", bytes.size());
  return std::move(rows).value();
}

}  // namespace

void write_tbf(const ir::Type& type, const Tensor& value, const io::Sink& sink) {
  if (!type.is_dense()) return write_rows(type, value, sink);
  std::string bytes = header_of(type);
  sink(bytes);
  for (std::span<const std::byte> cells = value.bytes(); !cells.empty();
       cells = cells.subspan(bytes.size())) {
    bytes.resize(std::min(cells.size(), io::kPieceBytes));
    copy_cells(type.cell(), cells.data(), bytes.data(), bytes.size());
    sink(bytes);
  }
}

Tensor decode_tbf(const ir::Type& type, std::string_view bytes) {
  const auto require = [&](bool is_as_declared) {
    if (!is_as_declared) fail(ErrorKind::BadData, "the binary tensor is not a {}", to_string(type));
  };
  const std::uint32_t flags = take_integer(bytes);
  require(flags <= (kHasMapped | kHasIndexed | kHasCellType));
  require(((flags & kHasCellType) != 0 ? take_integer(bytes) : 0) == static_cast<std::uint32_t>(type.cell()));
  const ir::Names mapped = type.mapped_part().names();
  require(((flags & kHasMapped) != 0 ? take_integer(bytes) : 0) == mapped.size());
  for (const std::string& name : mapped) require(take(bytes, take_integer(bytes)) == name);
  const ir::Type dense = type.dense_part();
  require(((flags & kHasIndexed) != 0 ? take_integer(bytes) : 0) == dense.dimensions().size());
  for (const ir::Dimension& dimension : dense.dimensions()) {
    require(take(bytes, take_integer(bytes)) == dimension.name);
    require(take_integer(bytes) == dimension.size);
  }
  if (!type.is_dense()) return take_rows(type, bytes);
  // The sparse form of a scalar counts its one cell, which may be left out.
  if ((flags & (kHasMapped | kHasIndexed)) == kHasMapped && take_integer(bytes) == 0) {
    return Tensor::from_doubles(ElementType::Double, {}, {0});
  }

  const std::size_t cell_bytes = byte_size(element_type(type.cell()));
  if (bytes.size() % cell_bytes != 0 ||
      bytes.size() / cell_bytes != static_cast<std::size_t>(type.cell_count())) {
    fail(ErrorKind::BadData, "expected {} cells of {} bytes in the binary tensor, but found {} bytes",
         type.cell_count(), cell_bytes, bytes.size());
  }
  Tensor value(element_type(type.cell()), type.shape());
  copy_cells(type.cell(), bytes.data(), value.mutable_bytes().data(), bytes.size());
  return value;
}

}  // namespace onnx2expr::app
