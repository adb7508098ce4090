#pragma once

#include <cstdint>
#include <vector>

/// Values that nobody has normalized. Each seed picks one kind.
namespace onnx2expr::testing {

/// Timestamps, counts, tiny or huge numbers, nearly equal ones, or a column of each.
std::vector<double> raw_features(std::uint64_t seed, std::int64_t count);

/// A row for each input and a column for each result. They may take differences, pick inputs, nearly cancel,
/// saturate an activation, or be tiny.
std::vector<double> awkward_weights(std::uint64_t seed, std::int64_t rows, std::int64_t columns);

/// Biases and scales: zeros, a timestamp's mean, units of time, or what saturates an activation.
std::vector<double> awkward_constants(std::uint64_t seed, std::int64_t count);

}  // namespace onnx2expr::testing
