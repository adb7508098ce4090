#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "onnx2expr/output_file.hpp"

namespace onnx2expr::io {

/// Knows the files that no output may replace. Its checks throw RefusedOutput.
class Guard {
 public:
  /// The files that the run reads. A folder stands for the data files in it.
  explicit Guard(const std::vector<std::string>& inputs);

  /// A folder that is an application, or is about to be one. Others are known by their files.
  void add_application(const std::string& folder);

  void require_no_input(const std::string& file) const;
  /// For a file that the user named: neither an input nor a part of an application.
  void require_free(const std::string& file, const OutputRecognizer& is_earlier_output) const;

 private:
  /// The device and the inode, which all links to a file and all spellings of its path share.
  using Identity = std::pair<std::uint64_t, std::uint64_t>;

  void add_input(const std::string& file);
  void add_data_folder(const std::string& folder);

  std::map<Identity, std::string> inputs_;
  std::string application_;
};

}  // namespace onnx2expr::io
