#include <algorithm>
#include <bit>
#include <cstring>

#include "app/constants/constants.hpp"
#include "tensor/fail.hpp"

// Vespa's typed binary format: a header with the type, then the cells in row-major order. All is big-endian.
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

}  // namespace

void write_tbf(const ir::Type& type, const Tensor& value, const io::Sink& sink) {
  std::string bytes;
  const bool is_double = type.cell() == ir::CellType::Double;
  append_integer(bytes, is_double ? kHasIndexed : kHasIndexed | kHasCellType);
  // CellType has the numbers of this format.
  if (!is_double) append_integer(bytes, static_cast<std::size_t>(type.cell()));
  append_integer(bytes, type.dimensions().size());
  for (const ir::Dimension& dimension : type.dimensions()) {
    append_integer(bytes, dimension.name.size());
    bytes += dimension.name;
    append_integer(bytes, static_cast<std::size_t>(dimension.size));
  }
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
  require((flags & kHasMapped) == 0 || take_integer(bytes) == 0);
  require(((flags & kHasIndexed) != 0 ? take_integer(bytes) : 0) == type.dimensions().size());
  for (const ir::Dimension& dimension : type.dimensions()) {
    require(take(bytes, take_integer(bytes)) == dimension.name);
    require(take_integer(bytes) == dimension.size);
  }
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
