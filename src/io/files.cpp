#include "io/files.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "tensor/fail.hpp"

namespace onnx2expr::io {

namespace fs = std::filesystem;

std::string path_in(const std::string& directory, std::string_view path) {
  const fs::path relative(path);
  const bool leads_out = std::ranges::any_of(relative, [](const fs::path& part) { return part == ".."; });
  if (path.empty() || path.contains('\0') || relative.is_absolute() || leads_out) {
    fail(ErrorKind::BadData, "expected a path inside {}, but found {:?}", directory, path);
  }
  return directory / relative;
}

bool exists_in(const std::string& directory, std::string_view path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path_in(directory, path), error));
}

Content content_in(const std::string& directory, std::string_view path) {
  return [file = path_in(directory, path)](const Sink& sink) {
    // Only a regular file has a size, and so an end.
    std::error_code error;
    const std::uintmax_t size = fs::file_size(file, error);
    if (error) fail(ErrorKind::Io, "cannot read {}: {}", file, error.message());
    std::ifstream stream(file, std::ios::binary);
    std::string piece;
    for (std::uintmax_t left = size; left > 0; left -= piece.size()) {
      piece.resize(std::min<std::uintmax_t>(left, kPieceBytes));
      if (!stream.read(piece.data(), std::ssize(piece)))
        fail(ErrorKind::Io, "cannot read {}: {}", file, std::generic_category().message(errno));
      sink(piece);
    }
  };
}

std::string read_from(const std::string& directory, std::string_view path) {
  return bytes_of(content_in(directory, path));
}

std::vector<std::string> list_files(const std::string& directory, const std::string& folder,
                                    std::string_view extension) {
  std::vector<std::string> paths;
  const fs::path root = path_in(directory, folder);
  std::error_code error;
  if (!fs::is_directory(root, error)) return paths;
  for (fs::recursive_directory_iterator entry(root, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!entry->path().native().ends_with(extension)) continue;
    paths.push_back(folder / entry->path().lexically_relative(root));
  }
  if (error) fail(ErrorKind::Io, "cannot list {}: {}", root.string(), error.message());
  std::ranges::sort(paths);
  return paths;
}

std::string stem_of(std::string_view path) { return fs::path(path).stem(); }

}  // namespace onnx2expr::io
