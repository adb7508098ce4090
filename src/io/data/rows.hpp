#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "io/data/documents.hpp"

namespace onnx2expr::io {

enum class Values : std::uint8_t {
  /// In the element types of the model's inputs, as ONNX Runtime needs them.
  OfModel,
  /// In any numeric type, as an expression sees them: a string is its hash, and an unset integer is NaN.
  OfVespa,
};

/// Documents, with where they are from and what came with them. Each vector may be empty.
struct Rows {
  Documents documents;
  /// Goes before a row's number, such as "rows.csv line".
  std::string source;
  /// If there are none, the rows count up from `first_number`.
  std::vector<std::int64_t> numbers;
  std::int64_t first_number = 0;
  std::vector<std::string> ids;
  std::vector<double> expected_scores;
  /// Reads the outputs that are stored with the documents, in graph order. Only verification needs them.
  std::function<std::vector<Tensor>()> read_expected_outputs;
  /// The values that came with the documents for inputs that the program lacks.
  std::map<std::string, Tensor> other_inputs;

  std::string location(std::int64_t row) const {
    const std::int64_t number = numbers.empty() ? first_number + row : numbers[static_cast<std::size_t>(row)];
    return source + " " + std::to_string(number);
  }
};

}  // namespace onnx2expr::io
