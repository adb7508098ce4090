#include "verify/reference.hpp"

#include <algorithm>
#include <limits>

#include "tensor/fail.hpp"
#include "verify/compare.hpp"

namespace onnx2expr::verify {
namespace {

std::string conflict_between(const expr::Output& output, const Tensor& value) {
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

Columns columns_of(const expr::Program& program, const eval::Results& results) {
  Columns columns;
  for (const expr::Output& output : program.outputs) {
    columns.push_back(numbers_of(results.outputs[columns.size()], output.labels));
  }
  if (program.score) columns.push_back(results.scores.to_doubles());
  return columns;
}

Reference::Reference(const Subject& subject, std::int64_t longest_sum) : subject_(subject) {
  std::vector<std::string> outputs;
  for (const expr::Output& output : subject.shipped->outputs) outputs.push_back(output.name);
  if (longest_sum > kLongestUsableSum) {
    give_up(text("it loses too much precision in a sum of {} floats", longest_sum));
    return;
  }
  try {
    runtime_.emplace(*subject.model, outputs);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Io) throw;
    give_up(error.what());
  }
}

void Reference::give_up(const std::string& reason) {
  runtime_.reset();
  plain_.emplace(subject_.lowered->program);
  reason_ = reason;
}

Answers Reference::run(const Documents& documents) const {
  const expr::Program& program = subject_.lowered->program;
  Answers answers{.rejections = std::vector<std::string>(static_cast<std::size_t>(documents.count)),
                  .conflicts = std::vector<std::string>(program.outputs.size())};
  if (plain_) {
    answers.columns = columns_of(program, evaluate(program, *plain_, documents));
    return answers;
  }

  for (const expr::Output& output : program.outputs) {
    answers.columns.emplace_back(documents.count * cell_count(output.shape),
                                 std::numeric_limits<double>::quiet_NaN());
  }
  std::vector<std::map<std::string, Tensor>> inputs;
  for (std::int64_t document = 0; document < documents.count; ++document)
    inputs.push_back(subject_.model_inputs(document_at(program.inputs, documents, document)));
  std::int64_t document = 0;
  for (const Outcome& outcome : runtime_->run_each(inputs)) {
    answers.rejections[static_cast<std::size_t>(document)] = outcome.failure;
    for (std::size_t output = 0; output < outcome.outputs.size(); ++output) {
      const Tensor& value = outcome.outputs[output];
      const std::string conflict = conflict_between(program.outputs[output], value);
      if (conflict.empty()) {
        std::ranges::copy(numbers_of(value, program.outputs[output].labels),
                          answers.columns[output].begin() + (document * value.size()));
      } else {
        answers.conflicts[output] = std::max(answers.conflicts[output], conflict);
      }
    }
    ++document;
  }
  if (program.score)
    answers.columns.push_back(scores_in(answers.columns, *subject_.lowered, documents.count));
  return answers;
}

}  // namespace onnx2expr::verify
