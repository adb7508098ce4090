#include "verify/reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <utility>

#include "io/data/ragged.hpp"
#include "tensor/fail.hpp"
#include "verify/compare.hpp"
#include "verify/doubles/in_doubles.hpp"
#include "verify/random.hpp"
#include "verify/score.hpp"
#include "verify/survey.hpp"
#include "verify/variants.hpp"

namespace onnx2expr::verify {
namespace {

/// A few ways of rounding explain most documents, so those come first.
constexpr int kFirstRoundings = 4;
constexpr int kFurtherRoundings = 28;
constexpr std::int64_t kNeighbours = 16;
constexpr double kBitsToNudge = 8;

std::string conflict_between(const ir::Output& output, const Tensor& value) {
  if (value.element_type() == output.element_type && value.shape() == output.shape) return "";
  return text("expected {}{}, but the program has {}{}", to_string(value.element_type()),
              to_string(value.shape()), to_string(output.element_type), to_string(output.shape));
}

/// Copies of one document, each with the last bits of its floats drawn again.
io::Documents neighbours_of(const ir::Program& program, const std::vector<Tensor>& document) {
  Random random(0);
  io::Documents neighbours{.count = kNeighbours};
  for (const auto& [input, value] : std::views::zip(program.inputs, document)) {
    if (!is_floating(input.element_type) || (input.length && input.length->reads_labels)) {
      neighbours.inputs.push_back(value);
      continue;
    }
    const Tensor own = input.length ? value.cells<Tensor>().front() : value;
    const double nudge = kBitsToNudge * last_bit(input.element_type);
    std::vector<double> cells;
    for (std::int64_t neighbour = 0; neighbour < kNeighbours; ++neighbour) {
      for (const double cell : own.to_doubles()) cells.push_back(cell * (1 + random.between(-nudge, nudge)));
    }
    Tensor all = Tensor::from_doubles(own.element_type(), {std::ssize(cells)}, cells);
    if (input.length) {
      all = io::split_documents(all, kNeighbours, own.shape());
      for (Tensor& rows : all.mutable_cells<Tensor>()) rows = rows.labelled_as(own);
    }
    neighbours.inputs.push_back(all);
  }
  return neighbours;
}

/// Widens the reach to how far each of the runs is from its baseline. One baseline may serve for all.
void widen(Columns& reach, const Answers& runs, const Answers& baselines) {
  for (std::size_t run = 0; run < runs.rejections.size(); ++run) {
    const std::size_t baseline = run % baselines.rejections.size();
    if (!runs.rejections[run].empty() || !baselines.rejections[baseline].empty()) continue;
    for (std::size_t column = 0; column < reach.size(); ++column) {
      const std::size_t cells = reach[column].size();
      for (std::size_t cell = 0; cell < cells; ++cell) {
        const double distance = absolute_error(runs.columns[column][(run * cells) + cell],
                                               baselines.columns[column][(baseline * cells) + cell]);
        reach[column][cell] = std::max(reach[column][cell], distance);
      }
    }
  }
}

/// Where rounding alone moves a cell by much of the whole output's size, the computation is chaotic, and our
/// few runs cannot tell which other cells it would move.
void spread_chaos(Uncertainty& found) {
  for (auto [reach, precise] : std::views::zip(found.reach, found.precise)) {
    double farthest = 0;
    double size = 0;
    for (const auto [distance, value] : std::views::zip(reach, precise)) {
      if (std::isfinite(distance)) farthest = std::max(farthest, distance);
      if (std::isfinite(value)) size = std::max(size, std::fabs(value));
    }
    if (farthest <= kNear * size) continue;
    for (double& distance : reach) distance = std::max(distance, farthest);
  }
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

Answers Reference::answers_of(const OnnxRuntime& runtime, const io::Documents& documents,
                              const std::function<void(std::int64_t, NamedTensors&)>& complete) const {
  const ir::Program& program = subject_.lowered->program;
  std::vector<NamedTensors> runs;
  std::vector<Outcome> outcomes(static_cast<std::size_t>(documents.count));
  for (const auto [document, outcome] : std::views::enumerate(outcomes)) {
    try {
      runs.push_back(subject_.model_inputs(document_at(program.inputs, documents, document)));
      if (complete) complete(document, runs.back());
    } catch (const Error& error) {
      outcome.failure = error.what();
    }
  }
  std::vector<Outcome> results = runtime.run_each(runs);
  for (auto next = results.begin(); Outcome& outcome : outcomes) {
    if (outcome.failure.empty()) outcome = std::move(*next++);
  }
  Answers answers{.conflicts = std::vector<std::string>(program.outputs.size()),
                  .is_hopeless = std::ranges::all_of(outcomes, &Outcome::is_fatal)};
  for (const ir::Output& output : program.outputs) {
    answers.columns.emplace_back(documents.count * cell_count(output.shape),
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
    answers.columns.push_back(scores_from(answers.columns, *subject_.lowered, documents.count));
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
  if (!subject_.lowered->opaque_nodes.empty())
    fail(ErrorKind::Unsupported, "no expression states the whole model, and ONNX Runtime cannot run it: {}",
         reason);
  runtime_.reset();
  reason_ = reason;
}

Answers Reference::run(const io::Documents& documents) {
  if (runtime_) return answers_of(*runtime_, documents);
  const ir::Program& program = subject_.lowered->program;
  if (!plain_) plain_.emplace(program);
  return {.columns = columns_of(program, evaluate(program, *plain_, documents)),
          .rejections = std::vector<std::string>(static_cast<std::size_t>(documents.count))};
}

Answers Reference::run_in_doubles(const io::Documents& documents, int first, int step) const {
  return answers_of(*doubles_, documents, [&](std::int64_t position, NamedTensors& run) {
    run.emplace(kRoundingInput, Tensor::from_int64s(ElementType::Double, {}, {first + (position * step)}));
  });
}

Uncertainty Reference::second_look(const std::vector<Tensor>& document, const Columns& answer,
                                   const std::function<bool(const Uncertainty&)>& suffices) {
  if (runtime_ && !std::exchange(has_tried_doubles_, true)) {
    try {
      doubles_ = runtime_for(model_of(in_doubles(subject_, subject_.model_inputs(document))));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Io) throw;
    }
  }
  Uncertainty found{.precise = answer};
  for (const std::vector<double>& column : answer) found.reach.emplace_back(column.size(), 0);
  const Answers first{.columns = answer, .rejections = {""}};
  if (!doubles_) {
    // All that is left is how the answer moves with the inputs. A tree's may move as far as it likes.
    if (!any_node(subject_.model->graph, is_tree))
      widen(found.reach, run(neighbours_of(subject_.lowered->program, document)), first);
    return found;
  }

  const Answers precise = run_in_doubles({1, document}, 0, 0);
  if (precise.rejects_all()) {
    found.is_undefined = precise.rejections.front().contains(kUndefined);
    return found;
  }
  found.precise = precise.columns;
  widen(found.reach, first, precise);
  if (suffices(found)) return found;
  widen(found.reach, run_in_doubles({kFirstRoundings, document}, 1, 1), precise);
  if (suffices(found)) return found;
  widen(found.reach, run_in_doubles({kFurtherRoundings, document}, 1 + kFirstRoundings, 1), precise);
  if (suffices(found)) return found;
  // A sum that cancels may have come out exact by luck. What it loses on inputs next door shows that.
  const io::Documents neighbours = neighbours_of(subject_.lowered->program, document);
  widen(found.reach, run(neighbours), run_in_doubles(neighbours, 0, 0));
  spread_chaos(found);
  return found;
}

}  // namespace onnx2expr::verify
