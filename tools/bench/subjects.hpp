#pragma once

#include <functional>
#include <string>
#include <vector>

#include "onnx2expr/options.hpp"

namespace onnx2expr::bench {

/// A model to time: a file, or a function that makes its bytes.
struct Subject {
  std::string name;
  std::string path;
  std::function<std::string()> bytes;
  /// Inputs that are bound to `query(..)` are the same for all documents.
  ModelOptions options;
};

/// The models of a folder, at the sizes that their `info.json` gives.
std::vector<Subject> folder_subjects(const std::string& folder);
/// Sizes that the evaluator was not tuned to: those models with other lengths, and generated ones.
std::vector<Subject> other_subjects(const std::vector<Subject>& from_folder);

}  // namespace onnx2expr::bench
