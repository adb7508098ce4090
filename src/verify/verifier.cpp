#include "verify/verifier.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <random>

#include "tensor/fail.hpp"
#include "verify/departures.hpp"
#include "verify/diagnose.hpp"
#include "verify/probes.hpp"
#include "verify/sample.hpp"
#include "verify/survey.hpp"

namespace onnx2expr::verify {
namespace {

/// Enough to see each kind of sample, and few enough to keep a large model quick.
constexpr std::int64_t kFewestSamples = 4;
constexpr std::int64_t kMostSamples = 64;
constexpr double kCellsToSample = 4e8;

/// ONNX's test data is made for this relative tolerance, and some of it is rounded to four digits.
constexpr double kTestDataTolerance = 1e-3;

constexpr std::int64_t kNeighbours = 16;
/// Eight of a float's last bits: about what a short sum loses.
constexpr double kNudge = 0x1p-20;
/// Rounding decides few documents. Past this share, the program is at fault.
constexpr std::int64_t kDocumentsForEachUnstable = 100;
constexpr std::int64_t kFewestUnstable = 2;

std::int64_t sample_count(const expr::Program& program) {
  double cells = 1;
  for (const expr::Expr node : output_nodes(program)) cells += static_cast<double>(node.type().cell_count());
  return std::clamp(static_cast<std::int64_t>(kCellsToSample / cells), kFewestSamples, kMostSamples);
}

bool rejects_all(const Answers& answers) { return !std::ranges::contains(answers.rejections, ""); }

/// Copies of one document, each with its floats moved by rounding errors of its own.
Documents neighbours_of(const std::vector<Tensor>& document) {
  std::minstd_rand engine;  // NOLINT(bugprone-random-generator-seed): reports must be repeatable
  Documents neighbours{.count = kNeighbours};
  for (const Tensor& input : document) {
    if (!is_floating(input.element_type())) {
      neighbours.inputs.push_back(input);
      continue;
    }
    std::vector<double> cells;
    for (std::int64_t neighbour = 0; neighbour < kNeighbours; ++neighbour) {
      for (const double cell : input.to_doubles()) {
        cells.push_back(cell * (1 + (kNudge * (static_cast<double>(engine() % 17) - 8) / 8)));
      }
    }
    neighbours.inputs.push_back(Tensor::from_doubles(input.element_type(), {std::ssize(cells)}, cells));
  }
  return neighbours;
}

void require_pinned_values(const Rows& rows, const graph::Lowered& lowered) {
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

std::map<std::string, Tensor> stored_outputs(const Rows& rows, const load::Graph& graph) {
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
    : subject_(subject),
      longest_sum_(longest_float_sum(subject.lowered->program)),
      precision_(precision_of(subject.model->graph, longest_sum_)),
      totals_{make_side()} {}

Reference& Verifier::reference() {
  return reference_ ? *reference_ : reference_.emplace(subject_, longest_sum_);
}

Verifier::Side Verifier::make_side(double least_relative) const {
  Side side;
  for (const expr::Output& output : subject_.shipped->outputs) {
    Tolerance tolerance = precision_.of(output.element_type);
    if (is_floating(output.element_type)) tolerance.relative = std::max(tolerance.relative, least_relative);
    side.tallies.emplace_back(output.name, cell_count(output.shape), tolerance);
  }
  if (const auto& score = subject_.lowered->score_cell) {
    side.tallies.emplace_back("score", 1,
                              precision_.of(subject_.shipped->outputs[score->output].element_type));
  }
  return side;
}

void Verifier::add_samples(std::uint64_t seed) {
  const expr::Program& plain = subject_.lowered->program;
  const Rows samples{.documents = sample_documents(plain, sample_count(plain), seed), .source = "sample"};
  // ONNX Runtime takes about as long to load a forest as this takes to aim at it. Aiming adds to the pool
  // of expressions, so it must end before anything is evaluated.
  std::future<Documents> aimed = std::async(probe_documents, std::cref(plain));
  const Reference& loaded = reference();
  const Rows probes{.documents = aimed.get(), .source = "probe"};
  Answers answers = loaded.run(samples.documents);
  const bool has_probes = probes.documents.count > 0;
  if (rejects_all(answers) && (!has_probes || rejects_all(reference().run(probes.documents)))) {
    reference().give_up(answers.rejections.front());
    answers = reference().run(samples.documents);
  }
  judge(samples, answers);
  if (has_probes) judge(probes, reference().run(probes.documents));
}

void Verifier::add(Rows rows) {
  rows.documents = as_stored(*subject_.shipped, std::move(rows.documents));
  require_pinned_values(rows, *subject_.lowered);
  Answers answers = reference().run(rows.documents);
  const auto sampled = [&] {
    return reference().run(sample_documents(subject_.lowered->program, kFewestSamples, 0));
  };
  if (totals_.documents == 0 && rejects_all(answers) && rejects_all(sampled())) {
    reference().give_up(answers.rejections.front());
    answers = reference().run(rows.documents);
  }
  const auto rejection = std::ranges::find_if_not(answers.rejections, &std::string::empty);
  if (rejection != answers.rejections.end()) {
    fail(ErrorKind::BadData, "{}: these values are not valid for the model: {}",
         rows.location(rejection - answers.rejections.begin()), *rejection);
  }
  judge(rows, answers);
}

void Verifier::judge(const Rows& rows, const Answers& answers) {
  const Totals before = totals_;
  compare(rows, answers);
  if (before.first_mismatch || !totals_.first_mismatch || !reference().is_onnx_runtime()) return;
  if (const auto departure = known_departure(subject_, totals_.first_mismatch->inputs)) {
    reference().give_up(*departure);
    totals_ = before;
    compare(rows, reference().run(rows.documents));
  }
}

void Verifier::compare(const Rows& rows, const Answers& answers) {
  const expr::Program& program = *subject_.shipped;
  const Columns actual = columns_of(program, evaluate(program, *subject_.evaluator, rows.documents));
  const Columns& expected = answers.columns;
  std::vector<Tally>& tallies = totals_.with_reference.tallies;
  for (std::size_t column = 0; column < tallies.size(); ++column) tallies[column].calibrate(expected[column]);
  for (std::size_t output = 0; output < answers.conflicts.size(); ++output) {
    if (!answers.conflicts[output].empty()) tallies[output].add_conflict(answers.conflicts[output]);
  }

  const std::int64_t most_looks =
      kFewestUnstable + ((totals_.documents + rows.documents.count) / kDocumentsForEachUnstable);
  const auto is_due_to_rounding = [&](std::int64_t row) {
    if (is_tie(actual, expected, row)) return true;
    const std::vector<Tensor> document = document_at(program.inputs, rows.documents, row);
    if (precision_.is_quantized && is_cascade(document, actual, expected, row)) return true;
    return ++totals_.second_looks <= most_looks && is_unstable(document, actual, expected, row);
  };
  std::vector<bool> excused(static_cast<std::size_t>(rows.documents.count));
  for (std::int64_t row = 0; row < rows.documents.count; ++row) {
    const auto position = static_cast<std::size_t>(row);
    if (!answers.rejections[position].empty()) continue;
    ++totals_.documents;
    if (!totals_.first_mismatch && differs(actual, expected, row)) {
      excused[position] = is_due_to_rounding(row);
      if (excused[position]) {
        ++totals_.unstable_documents;
      } else {
        totals_.first_mismatch = {rows.location(row), document_at(program.inputs, rows.documents, row)};
      }
    }
    for (std::size_t column = 0; column < tallies.size(); ++column) {
      Tally& tally = tallies[column];
      tally.add(tally.part(actual[column], row), tally.part(expected[column], row), rows, row,
                excused[position]);
    }
    if (program.score)
      totals_.with_reference.rank_order.add(actual.back()[position], expected.back()[position]);
  }
  compare_with_expected(rows, actual, excused);
}

void Verifier::compare_with_expected(const Rows& rows, const Columns& actual,
                                     const std::vector<bool>& excused) {
  const std::map<std::string, Tensor> stored = stored_outputs(rows, subject_.model->graph);
  if (stored.empty() && rows.expected_scores.empty()) return;
  if (!totals_.with_expected) totals_.with_expected = make_side(kTestDataTolerance);
  const auto compare_column = [&](std::size_t column, const std::vector<double>& expected) {
    Tally& tally = totals_.with_expected->tallies[column];
    tally.calibrate(expected);
    for (std::int64_t row = 0; row < rows.documents.count; ++row) {
      tally.add(tally.part(actual[column], row), tally.part(expected, row), rows, row,
                excused[static_cast<std::size_t>(row)]);
    }
  };
  for (std::size_t column = 0; column < subject_.shipped->outputs.size(); ++column) {
    const expr::Output& output = subject_.shipped->outputs[column];
    if (!stored.contains(output.name)) continue;
    const Tensor& expected = stored.at(output.name);
    if (expected.size() == std::ssize(actual[column])) {
      compare_column(column, numbers_of(expected, output.labels));
    } else {
      totals_.with_expected->tallies[column].add_conflict(text("{} has shape {}, but the program has {}",
                                                               rows.location(0), to_string(expected.shape()),
                                                               to_string(output.shape)));
    }
  }
  if (rows.expected_scores.empty()) return;
  compare_column(actual.size() - 1, rows.expected_scores);
  for (std::size_t row = 0; row < rows.expected_scores.size(); ++row) {
    totals_.with_expected->rank_order.add(actual.back()[row], rows.expected_scores[row]);
  }
}

bool Verifier::differs(const Columns& actual, const Columns& expected, std::int64_t row) const {
  for (std::size_t column = 0; column < actual.size(); ++column) {
    const Tally& tally = totals_.with_reference.tallies[column];
    if (tally.mismatch(tally.part(actual[column], row), tally.part(expected[column], row))) return true;
  }
  return false;
}

/// Whether only a class label differs, between two classes whose scores are level.
bool Verifier::is_tie(const Columns& actual, const Columns& expected, std::int64_t row) const {
  bool has_level_classes = false;
  for (std::size_t column = 0; column < subject_.shipped->outputs.size(); ++column) {
    const expr::Output& output = subject_.lowered->program.outputs[column];
    const Tally& tally = totals_.with_reference.tallies[column];
    const std::span<const double> values = tally.part(expected[column], row);
    if (!is_floating(output.element_type) && values.size() == 1) continue;
    if (tally.mismatch(tally.part(actual[column], row), values)) return false;
    if (output.labels.size() < 2 || values.size() != output.labels.size()) continue;
    const double best = std::ranges::max(values);
    has_level_classes |=
        std::ranges::count_if(values, [&](double value) { return tally.allows(value, best); }) > 1;
  }
  return has_level_classes;
}

/// Whether the results are alike, and each part between two quantizers agrees on its own.
bool Verifier::is_cascade(const std::vector<Tensor>& document, const Columns& actual, const Columns& expected,
                          std::int64_t row) {
  for (std::size_t column = 0; column < actual.size(); ++column) {
    const Tally& tally = totals_.with_reference.tallies[column];
    if (!tally.is_near(tally.part(actual[column], row), tally.part(expected[column], row))) return false;
  }
  if (!reference().is_onnx_runtime()) return false;
  try {
    return (segments_ ? *segments_ : segments_.emplace(subject_)).agree(document);
  } catch (const Error&) {
    // A model that cannot be cut up gets no benefit of the doubt.
    return false;
  }
}

/// Whether rounding errors in the inputs move the reference as far as the program is from it.
bool Verifier::is_unstable(const std::vector<Tensor>& document, const Columns& actual,
                           const Columns& expected, std::int64_t row) {
  if (precision_.has_trees) return false;
  const Answers nearby = reference().run(neighbours_of(document));
  for (std::size_t column = 0; column < actual.size(); ++column) {
    const Tally& tally = totals_.with_reference.tallies[column];
    const std::span<const double> got = tally.part(actual[column], row);
    const std::span<const double> wanted = tally.part(expected[column], row);
    for (std::size_t cell = 0; cell < got.size(); ++cell) {
      bool is_reached = tally.allows(got[cell], wanted[cell]);
      for (std::int64_t neighbour = 0; neighbour < kNeighbours && !is_reached; ++neighbour) {
        const double moved = tally.part(nearby.columns[column], neighbour)[cell];
        is_reached = std::fabs(got[cell] - wanted[cell]) <= 2 * std::fabs(moved - wanted[cell]);
      }
      if (!is_reached) return false;
    }
  }
  return true;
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
  Report report{.documents = totals_.documents,
                .reference = reference().name(),
                .why_not_onnx_runtime = reference().why_not_onnx_runtime(),
                .relative_tolerance = precision_.floats.relative,
                .absolute_tolerance = precision_.floats.absolute,
                .unstable_documents = totals_.unstable_documents,
                .with_reference = agreement_of(totals_.with_reference)};
  if (totals_.with_expected) report.with_expected = agreement_of(*totals_.with_expected);

  const auto is_all_nan = [](const Comparison& comparison) { return comparison.nans == comparison.values; };
  if (!report.with_reference.matches() || (report.with_expected && !report.with_expected->matches())) {
    report.verdict = Verdict::Mismatch;
  } else if (totals_.documents > 0 && std::ranges::none_of(report.with_reference.comparisons, is_all_nan)) {
    report.verdict = Verdict::Verified;
  }
  if (totals_.first_mismatch && reference().is_onnx_runtime()) {
    report.fault = diagnose(subject_, totals_.first_mismatch->inputs, wants_reproducer);
    if (report.fault) report.fault->difference.document = totals_.first_mismatch->location;
  }
  return report;
}

}  // namespace onnx2expr::verify
