#include "eval/mapped/steps.hpp"

#include <algorithm>
#include <utility>

namespace onnx2expr::eval::mapped {
namespace {

using enum Step::Kind;

/// A query's rows count as more than a document's, so that they are the ones hashed, once for all documents.
constexpr double kRowsOfDocument = 64;
constexpr double kRowsOfQuery = 65;

}  // namespace

Columns all_columns(int width) {
  Columns columns(static_cast<std::size_t>(width));
  std::ranges::generate(columns, [next = 0]() mutable { return next++; });
  return columns;
}

StepId Steps::add(Step step) {
  const auto [known, is_new] = known_.try_emplace({step.kind, step.left, step.right, step.columns}, size());
  if (is_new) steps_.push_back(std::move(step));
  return known->second;
}

StepId Steps::input(std::size_t position, int width, bool uses_document) {
  return add(
      {Input, static_cast<StepId>(position), 0, {}, width, uses_document ? kRowsOfDocument : kRowsOfQuery});
}

StepId Steps::constant(const Tensor& labelled, int width) {
  const std::span<const std::string> labels = labelled.labels();
  const auto has_these_rows = [&](const Tensor& known) {
    return known.shape().front() == labelled.shape().front() && known.labels().size() == labels.size() &&
           (known.labels().data() == labels.data() || std::ranges::equal(known.labels(), labels));
  };
  const auto position =
      static_cast<StepId>(std::ranges::find_if(constants_, has_these_rows) - constants_.begin());
  if (position == constants_.size()) constants_.push_back(labelled);
  return add(
      {Constant, position, 0, all_columns(width), width, static_cast<double>(labelled.shape().front())});
}

StepId Steps::index(StepId rows, Columns columns) { return add({Index, rows, 0, std::move(columns)}); }

StepId Steps::match(StepId rows, Columns columns, StepId other, Columns other_columns) {
  return add({Match, rows, index(other, std::move(other_columns)), std::move(columns)});
}

StepId Steps::join(StepId rows, Columns columns, StepId other, Columns other_columns) {
  const int width = steps_[rows].width + steps_[other].width - static_cast<int>(columns.size());
  return add({Join, rows, index(other, std::move(other_columns)), std::move(columns), width,
              steps_[rows].expected_rows});
}

StepId Steps::unite(StepId rows, StepId other, Columns other_columns) {
  const int width = steps_[rows].width;
  return add({Union,
              rows,
              match(other, std::move(other_columns), rows, all_columns(width)),
              {},
              width,
              steps_[rows].expected_rows + steps_[other].expected_rows});
}

StepId Steps::groups(StepId rows, Columns kept) {
  const auto width = static_cast<int>(kept.size());
  return add({Groups, index(rows, std::move(kept)), 0, {}, width, steps_[rows].expected_rows});
}

StepId Steps::numbers(StepId rows, int column) { return add({Numbers, rows, 0, {column}}); }

StepId Steps::sorted(StepId rows) { return add({Sorted, numbers(rows, 0)}); }

std::vector<Stage> Steps::stages(const std::vector<bool>& per_document) const {
  std::vector<Stage> stages;
  stages.reserve(steps_.size());
  for (const Step& step : steps_) {
    if (step.kind == Input) {
      stages.push_back(per_document[step.left] ? Stage::Document : Stage::Shared);
    } else if (step.kind == Constant) {
      stages.push_back(Stage::Constant);
    } else {
      const bool reads_two = step.kind == Match || step.kind == Join || step.kind == Union;
      const Stage stage = std::max(stages[step.left], reads_two ? stages[step.right] : Stage::Constant);
      stages.push_back(stage);
    }
  }
  return stages;
}

}  // namespace onnx2expr::eval::mapped
