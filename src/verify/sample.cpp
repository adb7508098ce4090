#include "verify/sample.hpp"

#include <utility>

#include "verify/sample_rows.hpp"
#include "verify/sample_values.hpp"

namespace onnx2expr::verify {

io::Documents sample_documents(const ir::Program& program, std::int64_t count, std::uint64_t seed) {
  Random random(seed);
  ValueSampler sampler(program, random);
  io::Documents documents{.count = count};
  for (const ir::Input& input : program.inputs) {
    Tensor& values = documents.inputs.emplace_back();
    if (variable_axis(input.shape) >= 0) continue;
    values = Tensor(input.element_type, io::stacked(count, input.shape));
    const std::int64_t cells = cell_count(input.shape);
    for (std::int64_t document = 0; document < count; ++document)
      io::copy_cells(sampler.draw(input, document, cells), values, document * cells);
  }
  sample_rows(program, sampler, random, documents);
  return as_stored(program, std::move(documents));
}

}  // namespace onnx2expr::verify
