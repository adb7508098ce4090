#include "app/constants/constants.hpp"

#include <lz4frame.h>

#include <memory>
#include <utility>

#include "tensor/fail.hpp"

namespace onnx2expr::app {
namespace {

std::size_t checked(std::size_t lz4_result) {
  if (LZ4F_isError(lz4_result) == 0) return lz4_result;
  fail(ErrorKind::BadData, "expected an LZ4 frame: {}", LZ4F_getErrorName(lz4_result));
}

std::string compress(std::string_view bytes) {
  std::string frame;
  frame.resize_and_overwrite(LZ4F_compressFrameBound(bytes.size(), nullptr),
                             [&](char* target, std::size_t room) {
                               return LZ4F_compressFrame(target, room, bytes.data(), bytes.size(), nullptr);
                             });
  return frame;
}

std::string decompress(std::string_view frame, std::size_t most_bytes) {
  LZ4F_dctx* created = nullptr;
  checked(LZ4F_createDecompressionContext(&created, LZ4F_VERSION));
  const std::unique_ptr<LZ4F_dctx, decltype(&LZ4F_freeDecompressionContext)> context(
      created, &LZ4F_freeDecompressionContext);

  constexpr std::size_t kBlockBytes = 1 << 16;
  std::string bytes;
  std::string block(kBlockBytes, 0);
  for (std::size_t awaited = 1; awaited != 0;) {
    std::size_t written = block.size();
    std::size_t read = frame.size();
    awaited = checked(LZ4F_decompress(context.get(), block.data(), &written, frame.data(), &read, nullptr));
    if (awaited != 0 && read == 0 && written == 0) fail(ErrorKind::BadData, "the LZ4 frame is cut short");
    frame.remove_prefix(read);
    bytes.append(block, 0, written);
    if (bytes.size() > most_bytes)
      fail(ErrorKind::BadData, "the LZ4 frame holds far more than the type's cells");
  }
  return bytes;
}

}  // namespace

std::string_view extension_of(ConstantFormat format) {
  switch (format) {
    case ConstantFormat::Json: return ".json";
    case ConstantFormat::JsonLz4: return ".json.lz4";
    case ConstantFormat::Tbf: return ".tbf";
  }
  std::unreachable();
}

ConstantFormat format_of_file(std::string_view path) {
  for (const ConstantFormat format : {ConstantFormat::Json, ConstantFormat::JsonLz4, ConstantFormat::Tbf}) {
    if (path.ends_with(extension_of(format))) return format;
  }
  fail(ErrorKind::BadData, "expected a constant file to end in .json, .json.lz4 or .tbf, but found {:?}",
       path);
}

io::Content encode_constant(const ir::Type& type, const Tensor& value, ConstantFormat format) {
  if (format == ConstantFormat::Tbf) return std::bind_front(write_tbf, type, value);
  io::Content json = std::bind_front(write_json, type, value);
  if (format == ConstantFormat::Json) return json;
  return [json](const io::Sink& sink) { sink(compress(io::bytes_of(json))); };
}

Tensor decode_constant(const ir::Type& type, std::string bytes, ConstantFormat format) {
  if (format == ConstantFormat::Tbf) return decode_tbf(type, bytes);
  if (format == ConstantFormat::JsonLz4) {
    // Enough for an indented address for each cell.
    constexpr std::size_t kBytesPerAxis = 256;
    // A mapped type has no size, so the limit is what the JSON parser takes.
    const auto cells = static_cast<std::size_t>(type.dense_cell_count() + 16);
    bytes =
        decompress(bytes, type.is_dense() ? cells * kBytesPerAxis * static_cast<std::size_t>(type.rank() + 1)
                                          : std::size_t{UINT32_MAX});
  }
  return decode_json(type, std::move(bytes));
}

}  // namespace onnx2expr::app
