#pragma once

#include <fstream>
#include <string>
#include <string_view>

namespace onnx2expr::cli {

/// Standard output, or a file that appears whole on `commit` and otherwise not at all. One at a time.
class OutputFile {
 public:
  /// An empty path is standard output.
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view bytes);
  /// Only for a file.
  void overwrite_start(std::string_view bytes);
  void commit();

 private:
  void check() const;

  std::string path_;
  /// Empty if the bytes go straight to their place, as for a device or a pipe.
  std::string draft_;
  std::ofstream file_;
};

}  // namespace onnx2expr::cli
