#include "verify/verifier.hpp"

#include <algorithm>
#include <future>
#include <ranges>

#include "io/data/ragged.hpp"
#include "tensor/context.hpp"
#include "tensor/fail.hpp"
#include "verify/diagnose.hpp"
#include "verify/parts.hpp"
#include "verify/score.hpp"
#include "verify/seeded.hpp"
#include "verify/variants.hpp"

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

void require_valid_lengths(const io::Rows& rows, std::span<const ir::Input> inputs) {
  const io::RaggedInputs ragged(inputs);
  for (std::int64_t row = 0; !ragged.axes().empty() && row < rows.documents.count; ++row) {
    in_context([&] { return text("{}: these values are not valid for the model", rows.location(row)); },
               [&] { ragged.model_view(document_at(inputs, rows.documents, row)); });
  }
}

NamedTensors stored_outputs(const io::Rows& rows, const load::Graph& graph) {
  if (!rows.read_expected_outputs) return {};
  const std::vector<Tensor> values = rows.read_expected_outputs();
  if (values.size() > graph.outputs.size()) {
    fail(ErrorKind::BadData, "{} has {} outputs, but the model has {}", rows.location(0), values.size(),
         graph.outputs.size());
  }
  NamedTensors outputs;
  for (std::size_t output = 0; output < values.size(); ++output)
    outputs[graph.outputs[output].name] = values[output];
  return outputs;
}

/// A subject whose match features are further outputs, of the model and of both programs.
std::shared_ptr<const Subject> with_match_features(const Subject& subject) {
  if (subject.lowered->match_features.empty()) return std::make_shared<Subject>(subject);
  struct Owner : Subject {
    graph::Lowered own_lowered;
    ir::Program own_shipped;
    load::Model own_model;
    std::optional<eval::Evaluator> own_evaluator;
  };
  auto wider = std::make_shared<Owner>(subject, *subject.lowered, *subject.shipped);
  load::Graph graph = subject.model->graph;
  for (const auto& [plain, written] :
       std::views::zip(subject.lowered->match_features, subject.shipped->match_features)) {
    if (std::ranges::contains(graph.outputs, plain.name, &load::ValueInfo::name)) continue;
    graph.outputs.push_back({.name = plain.name});
    wider->own_lowered.program.outputs.push_back(plain);
    wider->own_shipped.outputs.emplace_back(plain).value = written.value;
  }
  wider->own_model = model_of(std::move(graph));
  wider->model = &wider->own_model;
  wider->lowered = &wider->own_lowered;
  wider->shipped = &wider->own_shipped;
  wider->evaluator = &wider->own_evaluator.emplace(wider->own_shipped, part_loader(false));
  return wider;
}

}  // namespace

/// One document's cells in one output, or its score, on each side.
struct Verifier::Cells {
  /// Whether rounding in the reference explains the value.
  bool is_in_reach(double value, std::int64_t cell) const {
    return is_best_label ||
           (!precise.empty() && absolute_error(value, precise[cell]) <= kMargin * reach[cell]);
  }

  std::optional<std::int64_t> wrong_cell() const {
    for (std::int64_t cell = 0; cell < std::ssize(actual); ++cell) {
      if (tally->allows(actual[cell], expected[cell]) || is_in_reach(actual[cell], cell)) continue;
      if (precise.empty() || !tally->allows(actual[cell], precise[cell])) return cell;
    }
    return std::nullopt;
  }

  std::optional<std::int64_t> wrong_stored_cell() const {
    for (std::int64_t cell = 0; cell < std::ssize(stored); ++cell) {
      // Whatever computed the stored value had to round too.
      if (!stored_tally->allows(actual[cell], stored[cell]) && !is_in_reach(stored[cell], cell)) return cell;
    }
    return std::nullopt;
  }

  bool differs_from_reference() const { return wrong_cell().has_value(); }
  bool is_wrong() const { return wrong_cell() || wrong_stored_cell(); }

  Tally* tally = nullptr;
  std::span<const double> actual;
  std::span<double> expected;
  /// Only if the data brought values of its own.
  Tally* stored_tally = nullptr;
  std::span<const double> stored;
  /// Only after a second look: see Uncertainty, and `names_a_best_class`.
  std::vector<double> precise;
  std::vector<double> reach;
  bool is_best_label = false;
};

Verifier::Verifier(const Subject& subject)
    : subject_(with_match_features(subject)),
      tolerance_(relative_tolerance(subject.model->graph)),
      with_reference_(make_side()) {}

Reference& Verifier::reference() { return reference_ ? *reference_ : reference_.emplace(*subject_); }

Verifier::Side Verifier::make_side(double least_relative) const {
  const std::vector<ir::Output>& outputs = subject_->shipped->outputs;
  Side side;
  for (const ir::Output& output : outputs)
    side.tallies.emplace_back(output.name, cell_count(output.shape),
                              tolerance_for(output.element_type, std::max(tolerance_, least_relative)));
  if (subject_->shipped->score) {
    const ElementType type = score_type(*subject_->lowered);
    side.tallies.push_back(Tally::of_score(type, tolerance_for(type, tolerance_)));
  }
  return side;
}

void Verifier::add_samples(std::uint64_t seed) {
  // ONNX Runtime takes about as long to load a forest as this takes to aim at it.
  std::future<std::vector<Seeded>> seeding = std::async(seeded_blocks, std::cref(*subject_), seed);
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
  rows.documents = as_stored(*subject_->shipped, std::move(rows.documents));
  require_pinned_values(rows, *subject_->lowered);
  require_valid_lengths(rows, subject_->shipped->inputs);
  Answers answers = reference().run(rows.documents);
  // The fault is not the user's if ONNX Runtime runs no seeded document either.
  const auto is_rejected = [&](const Seeded& seeded) {
    return reference().run(seeded.rows.documents).rejects_all();
  };
  if (documents_ == 0 && answers.rejects_all() && rows.documents.count > 0 &&
      (answers.is_hopeless || std::ranges::all_of(seeded_blocks(*subject_, 0), is_rejected))) {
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

Columns Verifier::predicted_columns(const io::Rows& rows) {
  if (!with_expected_) with_expected_ = make_side();
  const ir::Program& program = *subject_->shipped;
  Columns columns(with_expected_->tallies.size());
  columns.front() = trainer_->predict(as_given(program, rows.documents, rows.documents.count)).to_doubles();
  if (std::ssize(columns.front()) != rows.documents.count * cell_count(program.outputs.front().shape)) {
    fail(ErrorKind::Mismatch, "{} predicts {} values for {} documents, but the model's output has shape {}",
         trainer_->name, columns.front().size(), rows.documents.count,
         to_string(program.outputs.front().shape));
  }
  return columns;
}

Columns Verifier::stored_columns(const io::Rows& rows) {
  if (trainer_ && rows.expected_scores.empty() && rows.documents.count > 0) return predicted_columns(rows);
  const NamedTensors stored = stored_outputs(rows, subject_->model->graph);
  if (stored.empty() && rows.expected_scores.empty()) return {};
  if (!with_expected_) with_expected_ = make_side(kTestDataTolerance);
  Columns columns(with_expected_->tallies.size());
  for (std::size_t column = 0; column < subject_->shipped->outputs.size(); ++column) {
    const ir::Output& output = subject_->shipped->outputs[column];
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
  const ir::Program& program = *subject_->shipped;
  Columns actual = columns_of(program, evaluate(program, *subject_->evaluator, rows.documents));
  Columns stored = stored_columns(rows);
  // A result from Vespa has minus infinity for a first-phase score that is not finite.
  for (std::size_t row = 0; row < rows.expected_scores.size(); ++row) {
    const double score = actual.back()[row];
    if (rows.expected_scores[row] == -INFINITY && !std::isfinite(score)) stored.back()[row] = score;
  }
  std::vector<Tally>& tallies = with_reference_.tallies;
  for (std::size_t column = 0; column < tallies.size(); ++column) {
    tallies[column].calibrate(answers.columns[column]);
    if (!stored.empty()) with_expected_->tallies[column].calibrate(stored[column]);
  }
  if (documents_ == 0 && !tallies.empty()) allowance_at_zero_ = tallies.back().allowance_at_zero();
  for (std::size_t output = 0; output < answers.conflicts.size(); ++output) {
    if (!answers.conflicts[output].empty()) tallies[output].add_conflict(answers.conflicts[output]);
  }
  for (std::int64_t row = 0; row < rows.documents.count; ++row) {
    if (!answers.rejections[row].empty()) continue;
    const auto part = [&](std::vector<double>& column) {
      const std::int64_t cells = std::ssize(column) / rows.documents.count;
      return std::span(column).subspan(row * cells, cells);
    };
    std::vector<Cells> document;
    for (std::size_t column = 0; column < tallies.size(); ++column) {
      Cells& cells =
          document.emplace_back(&tallies[column], part(actual[column]), part(answers.columns[column]));
      if (stored.empty() || stored[column].empty()) continue;
      cells.stored_tally = &with_expected_->tallies[column];
      cells.stored = part(stored[column]);
    }
    if (judge(document, rows, row)) continue;
    answers.rejections[row] =
        "ONNX defines no result for them, since a number does not fit its integer type, or a NaN is among "
        "cells of which the largest is picked";
  }
  return std::move(answers.rejections);
}

bool Verifier::judge(std::span<Cells> document, const io::Rows& rows, std::int64_t row) {
  const auto inputs = [&] { return document_at(subject_->shipped->inputs, rows.documents, row); };
  // Whether the reference agrees must be settled even so, since it says who is to blame.
  const bool is_open = wrong_documents_ < kMostWrongToLookAt ||
                       (!first_mismatch_ && std::ranges::any_of(document, &Cells::differs_from_reference));
  const bool looks_again = is_open && std::ranges::any_of(document, &Cells::is_wrong);
  if (looks_again && !look_again(document, inputs())) return false;
  const bool is_mismatch = std::ranges::any_of(document, &Cells::is_wrong);
  ++documents_;
  wrong_documents_ += is_mismatch ? 1 : 0;

  bool is_telling = true;
  bool is_unstable = false;
  for (const Cells& cells : document) {
    const std::optional<std::int64_t> wrong = cells.wrong_cell();
    const auto is_excused = [&] {
      return !is_mismatch && cells.tally->mismatch(cells.actual, cells.expected);
    };
    if (!cells.stored.empty())
      cells.stored_tally->add(cells.actual, cells.stored, rows, row, cells.wrong_stored_cell());
    // The run in doubles is the better answer where the first one failed.
    if (looks_again && is_excused()) std::ranges::copy(cells.precise, cells.expected.begin());
    cells.tally->add(cells.actual, cells.expected, rows, row, wrong);
    if (looks_again && !cells.is_best_label) {
      is_unstable = is_unstable || is_excused();
      is_telling = is_telling && cells.tally->is_near(cells.actual, cells.expected);
    }
    if (wrong && !first_mismatch_) first_mismatch_ = {rows.location(row), inputs()};
  }
  unstable_documents_ += is_unstable ? 1 : 0;
  telling_documents_ += is_telling ? 1 : 0;
  if (!subject_->shipped->score) return true;
  const double score = document.back().actual.front();
  with_reference_.rank_order.add(score, document.back().expected.front());
  if (!rows.expected_scores.empty()) with_expected_->rank_order.add(score, document.back().stored.front());
  if (is_telling) scores_ = {std::fmin(scores_.low, score), std::fmax(scores_.high, score)};
  return true;
}

bool Verifier::look_again(std::span<Cells> document, const std::vector<Tensor>& inputs) {
  Columns answer;
  for (const Cells& cells : document) answer.emplace_back(std::from_range, cells.expected);
  const auto learn = [&](const Uncertainty& known) {
    for (std::size_t column = 0; column < document.size(); ++column) {
      document[column].precise = known.precise[column];
      document[column].reach = known.reach[column];
    }
    for (std::size_t column = 0; column < subject_->shipped->outputs.size(); ++column)
      document[column].is_best_label = names_a_best_class(document, column);
    return std::ranges::none_of(document, &Cells::is_wrong);
  };
  const Uncertainty found = reference().second_look(inputs, answer, learn);
  learn(found);
  return !found.is_undefined;
}

/// Whether the output is a label, and ours names a class that is best by the reference's own scores. The
/// reference then broke a tie the other way, or its label contradicts its scores.
bool Verifier::names_a_best_class(std::span<const Cells> document, std::size_t column) const {
  const std::vector<ir::Output>& outputs = subject_->lowered->program.outputs;
  const ir::Output& label = outputs[column];
  if (is_floating(label.element_type) || cell_count(label.shape) != 1) return false;
  const double ours = document[column].actual.front();
  if (label.element_type == ElementType::String &&
      !(ours >= 0 && ours < static_cast<double>(label.labels.size())))
    return false;
  const std::string name = label.element_type == ElementType::String
                               ? label.labels[static_cast<std::size_t>(ours)]
                               : text("{:.0f}", ours);
  for (std::size_t other = 0; other < outputs.size(); ++other) {
    const std::vector<std::string>& classes = outputs[other].labels;
    const std::vector<double>& scores = document[other].precise;
    if (!is_floating(outputs[other].element_type) || scores.size() != classes.size()) continue;
    const auto chosen = std::ranges::find(classes, name);
    if (chosen != classes.end())
      return document[other].tally->allows(scores[chosen - classes.begin()], std::ranges::max(scores));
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
  const ir::Expr score = subject_->shipped->score;
  const Tolerance noise{.relative = score ? kBitsOfNoise * last_bit(score_type(*subject_->lowered)) : 0};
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
  if (trainer_) report.trainer = trainer_->name;
  decide(report);
  if (first_mismatch_ && reference().is_onnx_runtime()) {
    report.fault = diagnose(*subject_, first_mismatch_->inputs, wants_reproducer);
    if (report.fault) report.fault->difference.document = first_mismatch_->location;
  }
  return report;
}

}  // namespace onnx2expr::verify
