#pragma once

#include <string>

namespace onnx2expr::in_vespa {

struct BenchOptions {
  /// Holds a folder for each model, as tests/models/cases.hpp describes.
  std::string folder;
  /// Only the models whose name contains this.
  std::string filter;
  bool optimize = true;
  /// Draws the features of forests from beside their thresholds.
  bool near_thresholds = false;
  int batches = 15;
};

/// Prints a table of our programs' times beside `onnx()`'s. Returns false if a model failed, or its values
/// differed.
bool bench(const BenchOptions& options);

/// Prints the time and the instructions of each function of our programs.
void profile_functions(const BenchOptions& options);

}  // namespace onnx2expr::in_vespa
