#include "verify/score.hpp"

#include <algorithm>

#include "verify/compare.hpp"
#include "verify/documents.hpp"

namespace onnx2expr::verify {

std::vector<double> scores_from(const std::vector<std::vector<double>>& outputs,
                                const graph::Lowered& lowered, std::int64_t documents) {
  const std::vector<ir::Output>& declared = lowered.program.outputs;
  if (documents == 0) return {};
  if (const std::optional<ir::Program>& formula = lowered.score_formula) {
    io::Documents values{.count = documents};
    for (const ir::Input& input : formula->inputs) {
      const auto output = std::ranges::find(declared, input.name, &ir::Output::name);
      const std::vector<double>& cells = outputs[output - declared.begin()];
      values.inputs.push_back(Tensor::from_doubles(input.element_type, {std::ssize(cells)}, cells));
    }
    return evaluate(*formula, eval::Evaluator(*formula), values).scores.to_doubles();
  }
  const auto [output, offset] = lowered.score_cell.value();
  const std::int64_t cells = cell_count(declared[output].shape);
  std::vector<double> scores;
  scores.reserve(static_cast<std::size_t>(documents));
  for (std::int64_t document = 0; document < documents; ++document)
    scores.push_back(outputs[output][static_cast<std::size_t>((document * cells) + offset)]);
  return scores;
}

ElementType score_type(const graph::Lowered& lowered) {
  if (!lowered.score_formula) return lowered.program.outputs[lowered.score_cell.value().output].element_type;
  ElementType coarsest = ElementType::Double;
  for (const ir::Input& input : lowered.score_formula->inputs) {
    if (is_floating(input.element_type) && last_bit(input.element_type) > last_bit(coarsest))
      coarsest = input.element_type;
  }
  return coarsest;
}

}  // namespace onnx2expr::verify
