#pragma once

#include <span>
#include <string>
#include <vector>

#include "models/cases.hpp"
#include "onnx2expr/profile.hpp"
#include "verify/compare.hpp"

/// Between a model's tensors and the features of a profile that runs in one of Vespa's own engines.
namespace onnx2expr::testing {

/// One document: a tensor for each of the profile's inputs, and the expected one for each output.
struct Example {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

std::vector<Example> examples_of(const ModelCase& model, const RankProfile& profile);
/// What the model's own arithmetic lets two correct runs differ by.
/// Wide enough for any rounding on tame inputs, since these checks take no second look at a document.
verify::Tolerance tolerance_of(const ModelCase& model);
bool is_quantized(const load::Graph& graph);

struct FeatureValue {
  std::string feature;
  std::string type;
  std::vector<double> cells;
};

/// `inputs` holds one document's tensor for each of the profile's inputs.
std::vector<FeatureValue> feature_values(const RankProfile& profile, std::span<const Tensor> inputs);

/// The functions of the outputs that have cells, each once, and then the score.
std::vector<std::string> result_functions(const RankProfile& profile);

/// How the cells of an output's function differ from the expected tensor; "" if they agree. The cells are not
/// converted first, so an integer output must hold exactly the integer.
std::string output_difference(const RankProfile::Output& output, const std::vector<double>& cells,
                              const Tensor& expected, verify::Tolerance tolerance);

}  // namespace onnx2expr::testing
