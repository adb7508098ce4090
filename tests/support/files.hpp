#pragma once

#include <string>
#include <string_view>

namespace onnx2expr::testing {

/// The path of a file or folder under ../shared, such as "data/models". Skips the test if it is absent.
std::string shared_path(std::string_view relative);

std::string read_file(const std::string& path);
/// Creates the folders that the path needs.
void write_file(const std::string& path, std::string_view contents);

/// A new empty folder, removed with all its contents at the end of the scope.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

}  // namespace onnx2expr::testing
