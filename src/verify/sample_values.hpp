#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "verify/random.hpp"

namespace onnx2expr::verify {

/// Draws values of modest size that are valid for a program's inputs.
class ValueSampler {
 public:
  ValueSampler(const ir::Program& program, Random& random) : program_(&program), random_(&random) {}

  /// A vector in the input's element type. The document's number decides which sort of values it gets.
  Tensor draw(const ir::Input& input, std::int64_t document, std::int64_t cells);

 private:
  Tensor numbers(const ir::Input& input, std::int64_t document, std::int64_t cells);
  Tensor strings(const ir::Input& input, std::int64_t cells);
  void put_in_keys(const ir::Input& input, std::int64_t document, Tensor& values);
  const std::vector<std::string>& strings_in_program();

  const ir::Program* program_;
  Random* random_;
  std::optional<std::vector<std::string>> known_strings_;
};

}  // namespace onnx2expr::verify
