#pragma once

#include <cmath>
#include <string>
#include <vector>

namespace onnx2expr::bench {

struct Settings {
  /// Only the cases whose name holds one of these; all, if there are none.
  std::vector<std::string> filters;
  std::string models = "../shared/data/models";
  /// Each time is the best of this many batches.
  int rounds = 5;

  bool wants(const std::string& name) const {
    for (const std::string& filter : filters) {
      if (name.contains(filter)) return true;
    }
    return filters.empty();
  }
};

class GeometricMean {
 public:
  void add(double ratio) {
    logarithms_ += std::log(ratio);
    ++count_;
  }
  int count() const { return count_; }
  double value() const { return std::exp(logarithms_ / count_); }

 private:
  double logarithms_ = 0;
  int count_ = 0;
};

/// Tile and fill beside memcpy and memset.
void run_bandwidth(const Settings& settings);
/// Tile, GatherND and ConstantOfShape beside ONNX Runtime.
void run_operators(const Settings& settings);
/// Whole models beside ONNX Runtime: one document, throughput, and two threads.
void run_models(const Settings& settings);
/// Models over mapped tensors beside ONNX Runtime, which takes each document at its own length.
void run_variable_lengths(const Settings& settings);

}  // namespace onnx2expr::bench
