#pragma once

#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "ir/operators.hpp"
#include "support/ml_models.hpp"

namespace onnx2expr::testing {

/// "w0", "w1" and so on. About one in 2,000 has a subnormal hash.
inline std::vector<std::string> words(int count) {
  std::vector<std::string> all(count);
  for (int i = 0; i < count; ++i) all[i] = "w" + std::to_string(i);
  return all;
}

/// Words whose hashes are subnormal, or have the smallest or the largest exponent of the others.
inline std::vector<std::string> words_with_extreme_hashes() {
  std::vector<std::string> all = words(20'000);
  std::erase_if(all, [](const std::string& word) {
    const double size = std::fabs(ir::string_value(word));
    return size >= 0x1p-1021 && size < 0x1p1023;
  });
  return all;
}

inline std::string strings_attribute(const std::string& name, const std::vector<std::string>& values) {
  std::string list;
  for (const std::string& value : values) list += (list.empty() ? "\"" : ", \"") + value + '"';
  return name + " = [" + list + "]";
}

/// A LabelEncoder that gives each key its position from 1, and anything else -1. `keys` is the attribute.
inline std::string numbering(const std::string& input_type, const std::string& keys, std::size_t count) {
  std::vector<double> positions(count);
  std::ranges::iota(positions, 1);
  return ml_model(input_type, "y", "LabelEncoder",
                  keys + ", default_float = -1.0, " + floats_attribute("values_floats", positions), 4);
}

}  // namespace onnx2expr::testing
