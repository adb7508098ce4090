#include <zip.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <memory>
#include <span>

#include "io/data/readers.hpp"
#include "tensor/cells.hpp"
#include "tensor/context.hpp"

// The format is that of numpy.lib.format.
namespace onnx2expr::io {
namespace {

/// Fills the whole buffer with a stream's next bytes, or throws.
using ReadBytes = std::function<void(std::span<std::byte>)>;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::uint32_t kLongestHeader = 1 << 16;

constexpr std::array<std::pair<std::string_view, ElementType>, 12> kNumericTypes{{
    {"|b1", ElementType::Bool},
    {"|i1", ElementType::Int8},
    {"<i2", ElementType::Int16},
    {"<i4", ElementType::Int32},
    {"<i8", ElementType::Int64},
    {"|u1", ElementType::UInt8},
    {"<u2", ElementType::UInt16},
    {"<u4", ElementType::UInt32},
    {"<u8", ElementType::UInt64},
    {"<f2", ElementType::Float16},
    {"<f4", ElementType::Float},
    {"<f8", ElementType::Double},
}};

struct Header {
  ElementType type = ElementType::String;
  /// Bytes in a stored cell.
  std::size_t width = 0;
  /// Strings are UTF-32, not bytes.
  bool is_unicode = false;
  bool is_column_major = false;
  Shape shape;
};

[[noreturn]] void refuse_short() {
  fail(ErrorKind::BadData, "the array is cut short or damaged; save it again");
}

std::string read_string(const ReadBytes& read, std::size_t size) {
  std::string bytes(size, '\0');
  read(std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

/// What follows `'key': ` in the header's Python dictionary.
std::string_view entry(std::string_view header, std::string_view key) {
  const std::size_t found = header.find(text("'{}':", key));
  const std::size_t value =
      found == std::string_view::npos ? found : header.find_first_not_of(' ', found + key.size() + 3);
  if (value == std::string_view::npos) fail(ErrorKind::BadData, "the array's header has no '{}'", key);
  return header.substr(value);
}

Shape parse_shape(std::string_view tuple) {
  constexpr std::string_view kSeparators = "(, ";
  tuple = tuple.substr(0, tuple.find(')'));
  Shape shape;
  while (tuple.find_first_not_of(kSeparators) != std::string_view::npos) {
    tuple.remove_prefix(tuple.find_first_not_of(kSeparators));
    const auto [end, error] =
        std::from_chars(tuple.data(), tuple.data() + tuple.size(), shape.emplace_back());
    if (error != std::errc()) refuse_short();
    tuple.remove_prefix(static_cast<std::size_t>(end - tuple.data()));
  }
  return shape;
}

void parse_type(std::string_view quoted, Header& header) {
  const std::string_view code = quoted.substr(1, quoted.find('\'', 1) - 1);
  const auto* const numeric =
      std::ranges::find(kNumericTypes, code, &std::pair<std::string_view, ElementType>::first);
  if (numeric != kNumericTypes.end()) {
    header.type = numeric->second;
    header.width = byte_size(header.type);
    return;
  }
  header.is_unicode = code.starts_with("<U");
  std::uint16_t length = 0;
  if (header.is_unicode || code.starts_with("|S"))
    std::from_chars(code.data() + 2, code.data() + code.size(), length);
  if (length == 0) {
    fail(ErrorKind::BadData,
         "expected an array of numbers or of text, but its type is '{}'; convert it with astype('float32') "
         "or astype('str') before saving",
         quoted.starts_with('[') ? "structured" : code.substr(0, 16));
  }
  header.width = length * (header.is_unicode ? sizeof(char32_t) : 1);
}

Header read_header(const ReadBytes& read, std::uint64_t stream_size) {
  const std::string start = stream_size >= kMagic.size() + 2 ? read_string(read, kMagic.size() + 2) : "";
  if (!start.starts_with(kMagic)) fail(ErrorKind::BadData, "expected a NumPy array, as numpy.save writes it");
  std::uint32_t length = 0;
  read(std::as_writable_bytes(std::span(&length, 1)).first(start[kMagic.size()] == 1 ? 2 : 4));
  if (length > kLongestHeader) refuse_short();
  const std::string dictionary = read_string(read, length);

  Header header{.is_column_major = entry(dictionary, "fortran_order").starts_with("True"),
                .shape = parse_shape(entry(dictionary, "shape"))};
  parse_type(entry(dictionary, "descr"), header);
  if (static_cast<std::uint64_t>(cell_count(header.shape)) > stream_size / header.width) refuse_short();
  return header;
}

std::string decoded(std::string_view cell, bool is_unicode) {
  if (!is_unicode) return std::string(cell.substr(0, cell.find_last_not_of('\0') + 1));
  std::u32string letters(cell.size() / sizeof(char32_t), U'\0');
  std::memcpy(letters.data(), cell.data(), cell.size());
  letters.erase(letters.find_last_not_of(U'\0') + 1);
  try {
    // A path is the standard library's one conversion from UTF-32 to UTF-8 that is not deprecated.
    return std::filesystem::path(letters).string();
  } catch (const std::filesystem::filesystem_error&) {
    refuse_short();
  }
}

Tensor read_cells(const ReadBytes& read, const Header& header, std::int64_t count) {
  Tensor cells(header.type == ElementType::Bool ? ElementType::UInt8 : header.type, {count});
  if (header.type != ElementType::String) {
    read(cells.mutable_bytes());
    return cells.cast(header.type);
  }
  for (std::string& cell : cells.mutable_cells<std::string>()) {
    cell = decoded(read_string(read, header.width), header.is_unicode);
  }
  return cells;
}

Tensor to_row_major(const Tensor& cells, const Shape& shape) {
  Tensor result(cells.element_type(), shape);
  const std::vector<std::int64_t> strides = strides_of(shape);
  for (std::int64_t source = 0; source < cells.size(); ++source) {
    std::int64_t target = 0;
    std::int64_t rest = source;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      target += rest % shape[axis] * strides[axis];
      rest /= shape[axis];
    }
    copy_cells(cells, source, 1, result, target);
  }
  return result;
}

Array open_array(const std::string& name, const ReadBytes& read, std::uint64_t stream_size) {
  const Header header = read_header(read, stream_size);
  if (header.is_column_major) {
    return array_of(name, to_row_major(read_cells(read, header, cell_count(header.shape)), header.shape));
  }
  return {name, header.shape, [read, header](std::int64_t count) { return read_cells(read, header, count); }};
}

}  // namespace

Array open_npy(const std::string& path, const std::string& name) {
  const auto file = std::make_shared<std::ifstream>(open_data_file(path));
  const auto read = [file](std::span<std::byte> bytes) {
    if (!file->read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) refuse_short();
  };
  return open_array(name, read, size_of_file(path));
}

std::vector<Array> open_npz(const std::string& path) {
  open_data_file(path);
  zip_t* opened = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
  if (opened == nullptr)
    fail(ErrorKind::BadData, "expected a zip archive of arrays, as numpy.savez writes it");
  const std::shared_ptr<zip_t> archive(opened, zip_discard);

  std::vector<Array> arrays;
  for (zip_uint64_t member = 0; std::cmp_less(member, zip_get_num_entries(opened, 0)); ++member) {
    zip_stat_t facts;
    if (zip_stat_index(opened, member, 0, &facts) != 0) refuse_short();
    const std::string_view file_name = facts.name;
    if (!file_name.ends_with(".npy")) continue;
    zip_file_t* stream = zip_fopen_index(opened, member, 0);
    if (stream == nullptr) fail(ErrorKind::BadData, "cannot read '{}': {}", file_name, zip_strerror(opened));
    // The deleter keeps the archive open for as long as its member is.
    const std::shared_ptr<zip_file_t> file(stream, [archive](zip_file_t* open) { zip_fclose(open); });
    const auto read = [file, left = std::make_shared<std::uint64_t>(facts.size)](std::span<std::byte> bytes) {
      if (zip_fread(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) refuse_short();
      *left -= bytes.size();
      // Reading past the end is what makes libzip compare the checksum.
      if (char beyond = 0; *left == 0 && zip_fread(file.get(), &beyond, 1) != 0) refuse_short();
    };
    const std::string name(file_name.substr(0, file_name.rfind('.')));
    arrays.push_back(
        in_context([&] { return text("'{}'", name); }, [&] { return open_array(name, read, facts.size); }));
  }
  return arrays;
}

}  // namespace onnx2expr::io
