#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>

#include "onnx/load/proto.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::load {
namespace {

namespace fs = std::filesystem;
using Entries = std::map<std::string, std::string>;

std::optional<std::uint64_t> count_named(const Entries& entries, const std::string& key) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return std::nullopt;
  const auto count = parse_all<std::uint64_t>(entry->second);
  if (!count) {
    fail(ErrorKind::BadModel, "its external data's {} must be a number of bytes, but is '{}'", key,
         entry->second);
  }
  return count;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

fs::path locate(const std::string& location, const std::string& model_path) {
  const fs::path relative = fs::path(location).lexically_normal();
  const auto refuse = [&] {
    fail(ErrorKind::BadModel,
         "its external data must lie inside the model's folder, but '{}' leads out of it; move the file "
         "there, and save the model with that location",
         location);
  };
  if (relative.is_absolute() || *relative.begin() == ".." || location.contains('\0')) refuse();

  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_path).parent_path(), error);
  const fs::path file = fs::canonical(folder / relative, error);
  if (error) {
    fail(ErrorKind::Io, "cannot read its external data '{}': {}; put that file beside the model", location,
         error.message());
  }
  // In the Hugging Face cache, the model and its data are both links into one folder of blobs.
  const bool is_beside_real_model = file.parent_path() == fs::canonical(model_path, error).parent_path();
  if (!is_inside(file, folder) && !is_beside_real_model) refuse();
  return file;
}

}  // namespace

Tensor read_external_data(const onnx::TensorProto& proto, ElementType type, const Shape& shape,
                          const std::string& model_path) {
  Entries entries;
  for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
  const auto location = entries.find("location");
  if (location == entries.end() || location->second.empty()) {
    fail(ErrorKind::BadModel, "its data is external, but has no location");
  }
  const std::string& name = location->second;
  if (model_path.empty()) {
    fail(ErrorKind::BadModel, "its data is in the file '{}'; give the model by its path, not as bytes", name);
  }
  const fs::path file = locate(name, model_path);
  std::error_code error;
  const std::uint64_t file_size = fs::file_size(file, error);
  if (error) fail(ErrorKind::Io, "its external data '{}' is not a regular file", name);

  const std::uint64_t needed = static_cast<std::uint64_t>(cell_count(shape)) * byte_size(type);
  const std::uint64_t offset = count_named(entries, "offset").value_or(0);
  const std::uint64_t length = count_named(entries, "length").value_or(needed);
  if (length != needed) {
    fail(ErrorKind::BadModel, "{}{} needs {} bytes, but its external data has length {}", to_string(type),
         to_string(shape), needed, length);
  }
  if (offset > file_size || needed > file_size - offset) {
    fail(ErrorKind::BadModel,
         "it needs {} bytes at offset {} of '{}', which has only {}; copy that file again", needed, offset,
         name, file_size);
  }

  Tensor tensor(type, shape);
  std::ifstream stream(file, std::ios::binary);
  stream.seekg(static_cast<std::streamoff>(offset));
  stream.read(reinterpret_cast<char*>(tensor.mutable_bytes().data()), static_cast<std::streamsize>(needed));
  if (!stream) fail(ErrorKind::Io, "cannot read its external data '{}'", name);
  return tensor;
}

}  // namespace onnx2expr::load
