#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnx2expr/options.hpp"

/// Reads a folder of models, each with `model.onnx`, `info.json` and ONNX test-data folders.
namespace onnx2expr::testing {

struct DataSet {
  std::string folder;
  std::map<std::string, Tensor> inputs;
  /// In graph order.
  std::vector<Tensor> outputs;
};

struct ModelCase {
  std::string name;
  std::string folder;
  /// With each input's shape.
  ModelOptions options;
  /// The inputs that are fixed for a query.
  std::vector<std::string> query_inputs;
  std::string score_output;

  std::string path() const { return folder + "/model.onnx"; }
  std::vector<DataSet> data_sets() const;
  /// `options`, with the query inputs bound to `query(..)`.
  ModelOptions options_with_query() const;
};

/// By name.
std::vector<ModelCase> model_cases(const std::string& folder);

}  // namespace onnx2expr::testing
