#include "verify/reference.hpp"

#include <algorithm>
#include <limits>

#include "tensor/fail.hpp"
#include "verify/compare.hpp"

namespace onnx2expr::verify {
namespace {

std::string conflict_between(const ir::Output& output, const Tensor& value) {
  if (value.element_type() == output.element_type && value.shape() == output.shape) return "";
  return text("expected {}{}, but the program has {}{}", to_string(value.element_type()),
              to_string(value.shape()), to_string(output.element_type), to_string(output.shape));
}

std::vector<double> scores_in(const Columns& columns, const graph::Lowered& lowered, std::int64_t count) {
  const auto [output, offset] = lowered.score_cell.value();
  const std::int64_t cells = cell_count(lowered.program.outputs[output].shape);
  std::vector<double> scores;
  for (std::int64_t document = 0; document < count; ++document) {
    scores.push_back(columns[output][static_cast<std::size_t>((document * cells) + offset)]);
  }
  return scores;
}

}  // namespace

Columns columns_of(const ir::Program& program, const eval::Results& results) {
  Columns columns;
  for (const ir::Output& output : program.outputs) {
    columns.push_back(numbers_of(results.outputs[columns.size()], output.labels));
  }
  if (program.score) columns.push_back(results.scores.to_doubles());
  return columns;
}

bool Answers::rejects_all() const { return !std::ranges::contains(rejections, ""); }

OnnxRuntime Reference::runtime_for(const load::Model& model) const {
  std::vector<std::string> outputs;
  for (const ir::Output& output : subject_.shipped->outputs) outputs.push_back(output.name);
  return OnnxRuntime(model, outputs);
}

std::vector<NamedTensors> Reference::inputs_of(const io::Documents& documents) const {
  std::vector<NamedTensors> inputs;
  for (std::int64_t document = 0; document < documents.count; ++document)
    inputs.push_back(
        subject_.model_inputs(document_at(subject_.lowered->program.inputs, documents, document)));
  return inputs;
}

Answers Reference::answers_of(const OnnxRuntime& runtime, std::span<const NamedTensors> documents) const {
  const ir::Program& program = subject_.lowered->program;
  const std::vector<Outcome> outcomes = runtime.run_each(documents);
  Answers answers{.conflicts = std::vector<std::string>(program.outputs.size()),
                  .is_hopeless = std::ranges::all_of(outcomes, &Outcome::is_fatal)};
  for (const ir::Output& output : program.outputs) {
    answers.columns.emplace_back(std::ssize(documents) * cell_count(output.shape),
                                 std::numeric_limits<double>::quiet_NaN());
  }
  for (const Outcome& outcome : outcomes) {
    const std::int64_t document = std::ssize(answers.rejections);
    answers.rejections.push_back(outcome.failure);
    for (std::size_t output = 0; output < outcome.outputs.size(); ++output) {
      const Tensor& value = outcome.outputs[output];
      std::string conflict = conflict_between(program.outputs[output], value);
      if (conflict.empty()) {
        std::ranges::copy(numbers_of(value, program.outputs[output].labels),
                          answers.columns[output].begin() + (document * value.size()));
      } else {
        answers.conflicts[output] = std::move(conflict);
      }
    }
  }
  if (program.score)
    answers.columns.push_back(scores_in(answers.columns, *subject_.lowered, std::ssize(documents)));
  return answers;
}

Reference::Reference(const Subject& subject) : subject_(subject) {
  try {
    runtime_.emplace(runtime_for(*subject.model));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Io) throw;
    give_up(error.what());
  }
}

void Reference::give_up(const std::string& reason) {
  runtime_.reset();
  reason_ = reason;
}

Answers Reference::run(const io::Documents& documents) {
  if (runtime_) return answers_of(*runtime_, inputs_of(documents));
  const ir::Program& program = subject_.lowered->program;
  if (!plain_) plain_.emplace(program);
  return {.columns = columns_of(program, evaluate(program, *plain_, documents)),
          .rejections = std::vector<std::string>(static_cast<std::size_t>(documents.count))};
}

}  // namespace onnx2expr::verify
