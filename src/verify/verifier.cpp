#include "verify/verifier.hpp"

#include <algorithm>
#include <cmath>
#include <future>

#include "tensor/fail.hpp"
#include "verify/diagnose.hpp"
#include "verify/score.hpp"
#include "verify/seeded.hpp"

namespace onnx2expr::verify {
namespace {

/// ONNX's test data is made for this relative tolerance, and some of it is rounded to four digits.
constexpr double kTestDataTolerance = 1e-3;
/// The runs that we saw need not have met the worst rounding.
constexpr double kMargin = 2;
/// Second looks are slow, and cannot change the verdict once a few documents are wrong.
constexpr std::int64_t kMostWrongToLookAt = 5;
/// Scores within so many last bits of each other differ only by rounding.
constexpr double kBitsOfNoise = 4;

/// A model that has no finite result for extreme values does not admit them.
void reject_overflows(Answers& answers) {
  for (const std::vector<double>& column : answers.columns) {
    for (std::size_t cell = 0; cell < column.size(); ++cell) {
      if (!std::isfinite(column[cell]))
        answers.rejections[cell / (column.size() / answers.rejections.size())] = "the result is not finite";
    }
  }
}

void require_pinned_values(const io::Rows& rows, const graph::Lowered& lowered) {
  for (const auto& [name, value] : rows.other_inputs) {
    const auto pinned = lowered.fixed_inputs.find(name);
    if (pinned == lowered.fixed_inputs.end()) continue;
    const std::string difference = first_difference(value, pinned->second, {});
    if (!difference.empty()) {
      fail(ErrorKind::BadData,
           "{}: input '{}' is pinned to another value ({}); pin it to this one, or use other data",
           rows.location(0), name, difference);
    }
  }
}

std::map<std::string, Tensor> stored_outputs(const io::Rows& rows, const load::Graph& graph) {
  if (!rows.read_expected_outputs) return {};
  const std::vector<Tensor> values = rows.read_expected_outputs();
  if (values.size() > graph.outputs.size()) {
    fail(ErrorKind::BadData, "{} has {} outputs, but the model has {}", rows.location(0), values.size(),
         graph.outputs.size());
  }
  std::map<std::string, Tensor> outputs;
  for (std::size_t output = 0; output < values.size(); ++output)
    outputs[graph.outputs[output].name] = values[output];
  return outputs;
}

}  // namespace

Verifier::Verifier(const Subject& subject)
    : subject_(subject), tolerance_(relative_tolerance(subject.model->graph)), with_reference_(make_side()) {}

Reference& Verifier::reference() { return reference_ ? *reference_ : reference_.emplace(subject()); }

Verifier::Side Verifier::make_side(double least_relative) const {
  const std::vector<ir::Output>& outputs = subject().shipped->outputs;
  Side side;
  for (const ir::Output& output : outputs)
    side.tallies.emplace_back(output.name, cell_count(output.shape),
                              tolerance_for(output.element_type, std::max(tolerance_, least_relative)));
  if (subject().shipped->score) {
    const ElementType type = score_type(*subject().lowered);
    side.tallies.push_back(Tally::of_score(type, tolerance_for(type, tolerance_)));
  }
  return side;
}

void Verifier::add_samples(std::uint64_t seed) {
  // ONNX Runtime takes about as long to load a forest as this takes to aim at it.
  std::future<std::vector<Seeded>> seeding = std::async(seeded_blocks, std::cref(subject()), seed);
  reference();
  const std::vector<Seeded> blocks = seeding.get();
  const auto compare_all = [&] {
    std::string reason;
    for (const auto& [rows, is_extreme] : blocks) {
      Answers answers = reference().run(rows.documents);
      if (reason.empty()) reason = answers.rejections.front();
      if (answers.is_hopeless && documents_ == 0) break;
      if (is_extreme) reject_overflows(answers);
      if (!answers.rejects_all()) compare(rows, std::move(answers));
    }
    return reason;
  };
  const std::string reason = compare_all();
  if (documents_ > 0 || reason.empty()) return;
  reference().give_up(reason);
  compare_all();
}

void Verifier::add(io::Rows rows) {
  rows.documents = as_stored(*subject().shipped, std::move(rows.documents));
  require_pinned_values(rows, *subject().lowered);
  Answers answers = reference().run(rows.documents);
  // The fault is not the user's if ONNX Runtime runs no seeded document either.
  const auto is_rejected = [&](const Seeded& seeded) {
    return reference().run(seeded.rows.documents).rejects_all();
  };
  if (documents_ == 0 && answers.rejects_all() && rows.documents.count > 0 &&
      (answers.is_hopeless || std::ranges::all_of(seeded_blocks(subject(), 0), is_rejected))) {
    reference().give_up(answers.rejections.front());
    answers = reference().run(rows.documents);
  }
  const std::vector<std::string> rejections = compare(rows, std::move(answers));
  const auto rejection = std::ranges::find_if_not(rejections, &std::string::empty);
  if (rejection != rejections.end()) {
    fail(ErrorKind::BadData, "{}: these values are not valid for the model: {}",
         rows.location(rejection - rejections.begin()), *rejection);
  }
}

Columns Verifier::stored_columns(const io::Rows& rows) {
  const std::map<std::string, Tensor> stored = stored_outputs(rows, subject().model->graph);
  if (stored.empty() && rows.expected_scores.empty()) return {};
  if (!with_expected_) with_expected_ = make_side(kTestDataTolerance);
  Columns columns(with_expected_->tallies.size());
  for (std::size_t column = 0; column < subject().shipped->outputs.size(); ++column) {
    const ir::Output& output = subject().shipped->outputs[column];
    if (!stored.contains(output.name)) continue;
    const Tensor& expected = stored.at(output.name);
    if (expected.size() == rows.documents.count * cell_count(output.shape)) {
      columns[column] = numbers_of(expected, output.labels);
    } else {
      with_expected_->tallies[column].add_conflict(text("{} has shape {}, but the program has {}",
                                                        rows.location(0), to_string(expected.shape()),
                                                        to_string(output.shape)));
    }
  }
  if (!rows.expected_scores.empty()) columns.back() = rows.expected_scores;
  return columns;
}

std::vector<std::string> Verifier::compare(const io::Rows& rows, Answers answers) {
  const ir::Program& program = *subject().shipped;
  Block block{.rows = &rows,
              .actual = columns_of(program, evaluate(program, *subject().evaluator, rows.documents)),
              .reference = std::move(answers),
              .stored = stored_columns(rows)};
  // A result from Vespa has minus infinity for a first-phase score that is not finite.
  for (std::size_t row = 0; row < rows.expected_scores.size(); ++row) {
    const double score = block.actual.back()[row];
    if (rows.expected_scores[row] == -INFINITY && !std::isfinite(score)) block.stored.back()[row] = score;
  }
  std::vector<Tally>& tallies = with_reference_.tallies;
  for (std::size_t column = 0; column < tallies.size(); ++column) {
    tallies[column].calibrate(block.reference.columns[column]);
    if (!block.stored.empty()) with_expected_->tallies[column].calibrate(block.stored[column]);
  }
  if (documents_ == 0 && !tallies.empty()) allowance_at_zero_ = tallies.back().allowance_at_zero();
  for (std::size_t output = 0; output < block.reference.conflicts.size(); ++output) {
    if (!block.reference.conflicts[output].empty())
      tallies[output].add_conflict(block.reference.conflicts[output]);
  }
  for (std::int64_t row = 0; row < rows.documents.count; ++row) {
    if (block.reference.rejections[row].empty()) judge(block, row);
  }
  return std::move(block.reference.rejections);
}

void Verifier::judge(Block& block, std::int64_t row) {
  std::vector<Tally>& tallies = with_reference_.tallies;
  std::optional<Uncertainty> uncertainty;
  // Whether the reference agrees must be settled even so, since it says who is to blame.
  const bool is_open =
      wrong_documents_ < kMostWrongToLookAt || (!first_mismatch_ && differs(block, row, nullptr));
  if (is_open && is_wrong(block, row, nullptr)) uncertainty = look_again(block, row);
  if (uncertainty && uncertainty->is_undefined) {
    block.reference.rejections[row] =
        "ONNX defines no result for them, since a number does not fit its integer type, or a NaN is among "
        "cells of which the largest is picked";
    return;
  }
  const Uncertainty* known = uncertainty ? &*uncertainty : nullptr;
  const bool is_mismatch = is_wrong(block, row, known);
  ++documents_;
  wrong_documents_ += is_mismatch ? 1 : 0;

  bool is_telling = true;
  bool is_unstable = false;
  for (std::size_t column = 0; column < tallies.size(); ++column) {
    Tally& tally = tallies[column];
    const std::span<const double> actual = tally.part(block.actual[column], row);
    const std::optional<std::int64_t> wrong = wrong_cell(block, row, column, known);
    const std::span<double> expected = tally.part(block.reference.columns[column], row);
    if (!block.stored.empty() && !block.stored[column].empty()) {
      with_expected_->tallies[column].add(actual, tally.part(block.stored[column], row), *block.rows, row,
                                          wrong_stored_cell(block, row, column, known));
    }
    // The run in doubles is the better answer where the first one failed.
    if (uncertainty && !is_mismatch && tally.mismatch(actual, expected))
      std::ranges::copy(uncertainty->precise[column], expected.begin());
    tally.add(actual, expected, *block.rows, row, wrong);
    const bool is_label = uncertainty && column < subject().shipped->outputs.size() &&
                          names_a_best_class(block, row, column, *uncertainty);
    if (uncertainty && !is_label) {
      is_unstable = is_unstable || (!is_mismatch && tally.mismatch(actual, expected));
      is_telling = is_telling && tally.is_near(actual, expected);
    }
    if (wrong && !first_mismatch_) {
      first_mismatch_ = {block.rows->location(row),
                         document_at(subject().shipped->inputs, block.rows->documents, row)};
    }
  }
  unstable_documents_ += is_unstable ? 1 : 0;
  telling_documents_ += is_telling ? 1 : 0;
  if (!subject().shipped->score) return;
  const double score = block.actual.back()[row];
  with_reference_.rank_order.add(score, block.reference.columns.back()[row]);
  if (!block.rows->expected_scores.empty()) with_expected_->rank_order.add(score, block.stored.back()[row]);
  if (is_telling) scores_ = {std::fmin(scores_.low, score), std::fmax(scores_.high, score)};
}

Uncertainty Verifier::look_again(const Block& block, std::int64_t row) {
  Columns answer;
  for (const Tally& tally : with_reference_.tallies) {
    const std::span<const double> cells = tally.part(block.reference.columns[answer.size()], row);
    answer.emplace_back(cells.begin(), cells.end());
  }
  if (!second_look_) second_look_.emplace(subject(), reference());
  const auto with_labels_settled = [&](Uncertainty known) {
    for (std::size_t column = 0; column < subject().shipped->outputs.size(); ++column) {
      if (names_a_best_class(block, row, column, known)) known.reach[column].front() = INFINITY;
    }
    return known;
  };
  Uncertainty found = second_look_->at(document_at(subject().shipped->inputs, block.rows->documents, row),
                                       answer, [&](const Uncertainty& known) {
                                         const Uncertainty settled = with_labels_settled(known);
                                         return !is_wrong(block, row, &settled);
                                       });
  return with_labels_settled(std::move(found));
}

std::optional<std::int64_t> Verifier::wrong_cell(const Block& block, std::int64_t row, std::size_t column,
                                                 const Uncertainty* uncertainty) const {
  const Tally& tally = with_reference_.tallies[column];
  const std::span<const double> actual = tally.part(block.actual[column], row);
  const std::span<const double> expected = tally.part(block.reference.columns[column], row);
  if (uncertainty == nullptr) return tally.mismatch(actual, expected);
  for (std::int64_t cell = 0; cell < std::ssize(actual); ++cell) {
    const double precise = uncertainty->precise[column][cell];
    if (!tally.allows(actual[cell], expected[cell]) && !tally.allows(actual[cell], precise) &&
        absolute_error(actual[cell], precise) > kMargin * uncertainty->reach[column][cell]) {
      return cell;
    }
  }
  return std::nullopt;
}

std::optional<std::int64_t> Verifier::wrong_stored_cell(const Block& block, std::int64_t row,
                                                        std::size_t column,
                                                        const Uncertainty* uncertainty) const {
  if (block.stored[column].empty()) return std::nullopt;
  const Tally& tally = with_expected_->tallies[column];
  const std::span<const double> actual = tally.part(block.actual[column], row);
  const std::span<const double> stored = tally.part(block.stored[column], row);
  for (std::int64_t cell = 0; cell < std::ssize(actual); ++cell) {
    if (tally.allows(actual[cell], stored[cell])) continue;
    // Whatever computed the stored value had to round too.
    if (uncertainty == nullptr || absolute_error(stored[cell], uncertainty->precise[column][cell]) >
                                      kMargin * uncertainty->reach[column][cell]) {
      return cell;
    }
  }
  return std::nullopt;
}

bool Verifier::differs(const Block& block, std::int64_t row, const Uncertainty* uncertainty) const {
  for (std::size_t column = 0; column < block.actual.size(); ++column) {
    if (wrong_cell(block, row, column, uncertainty)) return true;
  }
  return false;
}

bool Verifier::is_wrong(const Block& block, std::int64_t row, const Uncertainty* uncertainty) const {
  for (std::size_t column = 0; column < block.stored.size(); ++column) {
    if (wrong_stored_cell(block, row, column, uncertainty)) return true;
  }
  return differs(block, row, uncertainty);
}

/// Whether the output is a label, and ours names a class that is best by the reference's own scores. The
/// reference then broke a tie the other way, or its label contradicts its scores.
bool Verifier::names_a_best_class(const Block& block, std::int64_t row, std::size_t column,
                                  const Uncertainty& known) const {
  const std::vector<ir::Output>& outputs = subject().lowered->program.outputs;
  const ir::Output& label = outputs[column];
  if (is_floating(label.element_type) || cell_count(label.shape) != 1) return false;
  const double ours = block.actual[column][row];
  if (label.element_type == ElementType::String &&
      !(ours >= 0 && ours < static_cast<double>(label.labels.size())))
    return false;
  const std::string name = label.element_type == ElementType::String
                               ? label.labels[static_cast<std::size_t>(ours)]
                               : text("{:.0f}", ours);
  for (std::size_t other = 0; other < outputs.size(); ++other) {
    const std::vector<std::string>& classes = outputs[other].labels;
    const Tally& tally = with_reference_.tallies[other];
    const std::vector<double>& scores = known.precise[other];
    if (!is_floating(outputs[other].element_type) || scores.size() != classes.size()) continue;
    const auto chosen = std::ranges::find(classes, name);
    if (chosen != classes.end())
      return tally.allows(scores[chosen - classes.begin()], std::ranges::max(scores));
  }
  return false;
}

void Verifier::decide(Report& report) const {
  if (!report.with_reference.matches() || (report.with_expected && !report.with_expected->matches())) {
    report.verdict = Verdict::Mismatch;
    return;
  }
  const std::vector<Comparison>& comparisons = report.with_reference.comparisons;
  const auto is_all_nan = [](const Comparison& comparison) { return comparison.nans == comparison.values; };
  const auto all_nan = std::ranges::find_if(comparisons, is_all_nan);
  const ir::Expr score = subject().shipped->score;
  const Tolerance noise{.relative = score ? kBitsOfNoise * last_bit(score_type(*subject().lowered)) : 0};
  if (documents_ == 0) {
    report.why_inconclusive = "there were no documents to compare";
  } else if (score && is_all_nan(comparisons.back())) {
    report.why_inconclusive = "the score is NaN for every document";
    report.ranks_nothing = true;
  } else if (all_nan != comparisons.end()) {
    report.why_inconclusive = text("output '{}' is NaN for every document", all_nan->name);
  } else if (2 * telling_documents_ < documents_ || (score && scores_.low > scores_.high)) {
    report.why_inconclusive = "rounding errors swamp the model's own results for most documents";
  } else if (score && documents_ > 1 && noise.allows(scores_.low, scores_.high)) {
    report.why_inconclusive = text("the score is {:.7g} for every document{}", scores_.low,
                                   comparisons.back().nans > 0 ? " for which it is not NaN" : "");
    report.ranks_nothing = true;
  } else {
    report.verdict =
        reference_->is_onnx_runtime() || report.with_expected ? Verdict::Verified : Verdict::SelfChecked;
  }
}

Report Verifier::finish(bool wants_reproducer) {
  const auto agreement_of = [](Side& side) {
    Agreement agreement{.rank_order = side.rank_order.agreement()};
    for (const Tally& tally : side.tallies) {
      const Comparison& comparison = tally.comparison();
      if (comparison.values > 0 || !comparison.conflict.empty()) agreement.comparisons.push_back(comparison);
    }
    return agreement;
  };
  Report report{.documents = documents_,
                .reference = reference().name(),
                .why_not_onnx_runtime = reference().why_not_onnx_runtime(),
                .relative_tolerance = tolerance_,
                .absolute_tolerance = allowance_at_zero_,
                .unstable_documents = unstable_documents_,
                .with_reference = agreement_of(with_reference_)};
  if (with_expected_) report.with_expected = agreement_of(*with_expected_);
  decide(report);
  if (first_mismatch_ && reference().is_onnx_runtime()) {
    report.fault = diagnose(subject(), first_mismatch_->inputs, wants_reproducer);
    if (report.fault) report.fault->difference.document = first_mismatch_->location;
  }
  return report;
}

}  // namespace onnx2expr::verify
