#pragma once

#include <vector>

#include "io/data/documents.hpp"
#include "io/data/ragged.hpp"
#include "verify/sample_values.hpp"

namespace onnx2expr::verify {

/// Fills in the inputs whose lengths vary. Lengths go from the shortest to hundreds. Rows come in any order,
/// with any labels that the program must take.
void sample_rows(const ir::Program& program, ValueSampler& sampler, Random& random, io::Documents& documents);

/// Rows with the values nearest to these that both the model's input and its feature can hold.
Tensor as_feature_cells(const io::RaggedInput& input, std::vector<double> cells);

}  // namespace onnx2expr::verify
