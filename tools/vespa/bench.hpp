#pragma once

#include <string>
#include <vector>

namespace onnx2expr::in_vespa {

struct BenchOptions {
  /// Holds a folder for each model, as tests/models/cases.hpp describes.
  std::string folder;
  /// More such folders, each with a table of its own.
  std::vector<std::string> further_folders;
  /// Only the models whose name contains this.
  std::string filter;
  bool optimize = true;
  /// Draws the features of forests from beside their thresholds.
  bool near_thresholds = false;
  /// Leaves out the times for a query, those without query inputs, and those of the native evaluator.
  bool brief = false;
  int batches = 15;
};

/// Prints a table of our programs' times beside `onnx()`'s. Returns false if a model failed, or its values
/// differed.
bool bench(const BenchOptions& options);

/// The half of `bench` that needs a process of its own, for another ONNX Runtime. `options.filter` is the
/// whole name of one model. Writes its times beside those of the model as exported into `file`.
void bench_as_exported(const BenchOptions& options, const std::string& file);

/// Prints the time and the instructions of each function of our programs.
void profile_functions(const BenchOptions& options);

}  // namespace onnx2expr::in_vespa
