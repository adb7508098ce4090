#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

namespace onnx2expr::testing {

/// The files `model.*` of each folder under `root`. Each has a `rows.csv` beside it, whose column `expected`
/// is the trainer's prediction.
inline std::vector<std::filesystem::path> trainer_files(const std::string& root) {
  std::vector<std::filesystem::path> files;
  for (const auto& folder : std::filesystem::directory_iterator(root)) {
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      if (file.path().stem() == "model") files.push_back(file);
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace onnx2expr::testing
