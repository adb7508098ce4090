#include "verify/compare.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "load/file.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::verify {
namespace {

constexpr Tolerance kFloat{.relative = 1e-4, .absolute = 1e-5};
constexpr Tolerance kFloat16{.relative = 1e-2, .absolute = 1e-3};
constexpr Tolerance kBFloat16{.relative = 5e-2, .absolute = 1e-2};
constexpr Tolerance kQuantized{.relative = 5e-2, .absolute = 1e-5};
/// A float sum of like terms can round the same way at each step; vector lanes shorten the chain.
constexpr double kLossForEachTerm = 0x1p-26;
constexpr std::size_t kListedMismatches = 5;
constexpr std::size_t kRankedRun = 1 << 16;

constexpr std::array<std::string_view, 7> kQuantizers{
    "QuantizeLinear",      "DynamicQuantizeLinear", "DynamicQuantizeMatMul",
    "DynamicQuantizeLSTM", "QLinearMatMul",         "QLinearConv",
    "QAttention"};

void loosen(Tolerance& tolerance, Tolerance other) {
  tolerance = {std::max(tolerance.relative, other.relative), std::max(tolerance.absolute, other.absolute)};
}

bool casts_to(const load::Node& node, ElementType type) {
  return node.op_type == "Cast" && node.attribute<std::int64_t>("to") == load::data_type_of(type);
}

void survey(const load::Graph& graph, Precision& precision) {
  const auto meet = [&](std::optional<ElementType> type) {
    if (type == ElementType::Float16) loosen(precision.floats, kFloat16);
    if (type == ElementType::BFloat16) loosen(precision.floats, kBFloat16);
  };
  for (const load::ValueInfo& input : graph.inputs) meet(input.element_type);
  for (const load::ValueInfo& output : graph.outputs) meet(output.element_type);
  for (const load::Node& node : graph.nodes) {
    for (const ElementType type : {ElementType::Float16, ElementType::BFloat16}) {
      if (casts_to(node, type)) meet(type);
    }
    if (quantizes(node)) precision.is_quantized = true;
    if (node.op_type.starts_with("TreeEnsemble")) precision.has_trees = true;
    for (const load::Graph* body : node.subgraphs()) survey(*body, precision);
  }
}

double absolute_error(double actual, double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  const double error = std::fabs(actual - expected);
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

/// The upper quartile of the finite magnitudes above zero.
double usual_size(std::span<const double> values) {
  std::vector<double> sizes;
  for (const double value : values) {
    if (std::isfinite(value) && value != 0) sizes.push_back(std::fabs(value));
  }
  if (sizes.empty()) return 0;
  const auto quartile = sizes.begin() + ((std::ssize(sizes) - 1) * 3 / 4);
  std::ranges::nth_element(sizes, quartile);
  return *quartile;
}

/// Sorts the values, and counts the pairs that were in descending order.
std::int64_t sort_counting_swaps(std::span<double> values) {
  if (values.size() < 2) return 0;
  const std::span<double> left = values.first(values.size() / 2);
  const std::span<double> right = values.subspan(left.size());
  std::int64_t swaps = sort_counting_swaps(left) + sort_counting_swaps(right);
  auto larger = left.begin();
  for (const double value : right) {
    while (larger != left.end() && *larger <= value) ++larger;
    swaps += left.end() - larger;
  }
  std::ranges::inplace_merge(values, values.begin() + std::ssize(left));
  return swaps;
}

}  // namespace

bool Tolerance::allows(double actual, double expected, double usual_size) const {
  const double error = absolute_error(actual, expected);
  if (error == 0) return true;
  return std::isfinite(error) && error <= absolute + (relative * std::max(std::fabs(expected), usual_size));
}

std::string first_difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  const ElementType type = expected.element_type();
  if (actual.element_type() != type || actual.shape() != expected.shape()) {
    return text("expected {}{}, but got {}{}", to_string(type), to_string(expected.shape()),
                to_string(actual.element_type()), to_string(actual.shape()));
  }
  if (type == ElementType::String) {
    const auto [got, wanted] =
        std::ranges::mismatch(actual.cells<std::string>(), expected.cells<std::string>());
    return got == actual.cells<std::string>().end() ? "" : text("expected '{}', but got '{}'", *wanted, *got);
  }
  if (!is_floating(type)) tolerance = {};
  const std::vector<double> got = actual.to_doubles();
  const std::vector<double> wanted = expected.to_doubles();
  for (std::size_t cell = 0; cell < got.size(); ++cell) {
    if (!tolerance.allows(got[cell], wanted[cell])) {
      return text("cell {} of {}: expected {}, but got {}", cell, to_string(expected.shape()), wanted[cell],
                  got[cell]);
    }
  }
  return is_floating(type) || actual == expected ? "" : "integers differ in bits that a double does not hold";
}

Tolerance Precision::of(ElementType type) const {
  if (is_floating(type)) return floats;
  const bool holds_steps = is_quantized && is_integer(type) && byte_size(type) <= 2;
  return {.absolute = holds_steps ? 1.0 : 0.0};
}

std::optional<Difference> Precision::first_mismatch(const Tensor& actual, const Tensor& expected) const {
  const std::vector<double> got = numbers_of(actual);
  const std::vector<double> wanted = numbers_of(expected);
  if (got.size() != wanted.size()) return Difference{.actual = NAN, .expected = NAN, .error = INFINITY};
  // In a quantized model, 32-bit integers are sums of steps.
  const bool sums_steps = is_quantized && expected.element_type() == ElementType::Int32;
  Tally tally("", expected.size(), sums_steps ? floats : of(expected.element_type()));
  tally.calibrate(wanted);
  tally.add(got, wanted, {}, 0);
  const std::vector<Difference>& mismatches = tally.comparison().mismatches;
  return mismatches.empty() ? std::nullopt : std::optional(mismatches.front());
}

bool quantizes(const load::Node& node) { return std::ranges::contains(kQuantizers, node.op_type); }

Precision precision_of(const load::Graph& graph, std::int64_t longest_sum) {
  Precision precision{.floats = kFloat};
  survey(graph, precision);
  const auto terms = static_cast<double>(longest_sum <= kLongestUsableSum ? longest_sum : 0);
  loosen(precision.floats, {.relative = terms * kLossForEachTerm});
  if (precision.is_quantized) loosen(precision.floats, kQuantized);
  return precision;
}

std::vector<double> numbers_of(const Tensor& tensor, const std::vector<std::string>& labels) {
  if (tensor.element_type() != ElementType::String) return tensor.to_doubles();
  std::vector<double> numbers;
  for (const std::string& cell : tensor.cells<std::string>()) {
    const auto label = std::ranges::find(labels, cell);
    numbers.push_back(label != labels.end() ? static_cast<double>(label - labels.begin())
                                            : expr::string_value(cell));
  }
  return numbers;
}

Tally::Tally(std::string name, std::int64_t cells, Tolerance tolerance)
    : comparison_{.name = std::move(name)}, cells_(static_cast<std::size_t>(cells)), tolerance_(tolerance) {}

void Tally::calibrate(std::span<const double> expected) { usual_size_ = usual_size(expected); }

std::span<const double> Tally::part(const std::vector<double>& block, std::int64_t row) const {
  return std::span(block).subspan(static_cast<std::size_t>(row) * cells_, cells_);
}

std::optional<std::int64_t> Tally::mismatch(std::span<const double> actual,
                                            std::span<const double> expected) const {
  for (std::size_t cell = 0; cell < cells_; ++cell) {
    if (!allows(actual[cell], expected[cell])) return static_cast<std::int64_t>(cell);
  }
  return std::nullopt;
}

bool Tally::is_near(std::span<const double> actual, std::span<const double> expected) const {
  const Tolerance same_size{.relative = 1, .absolute = tolerance_.absolute};
  return std::ranges::equal(actual, expected, [&](double got, double wanted) {
    return same_size.allows(got, wanted, usual_size_);
  });
}

void Tally::add(std::span<const double> actual, std::span<const double> expected, const Rows& rows,
                std::int64_t row, bool is_excused) {
  const auto at = [&](std::size_t cell, double error) {
    return Difference{rows.location(row), static_cast<std::int64_t>(cell), actual[cell], expected[cell],
                      error};
  };
  for (std::size_t cell = 0; cell < cells_; ++cell) {
    if (std::isnan(actual[cell]) && std::isnan(expected[cell])) ++comparison_.nans;
    const double error = absolute_error(actual[cell], expected[cell]);
    if (error == 0) continue;
    const double size = std::max(std::fabs(actual[cell]), std::fabs(expected[cell]));
    const double relative = std::isfinite(error) ? error / size : error;
    if (error > comparison_.largest_absolute.error) comparison_.largest_absolute = at(cell, error);
    if (relative > comparison_.largest_relative.error) comparison_.largest_relative = at(cell, relative);
  }
  comparison_.values += static_cast<std::int64_t>(cells_);
  const std::optional<std::int64_t> wrong = is_excused ? std::nullopt : mismatch(actual, expected);
  if (!wrong) return;
  ++comparison_.mismatched_documents;
  if (comparison_.mismatches.size() < kListedMismatches) {
    const auto cell = static_cast<std::size_t>(*wrong);
    comparison_.mismatches.push_back(at(cell, absolute_error(actual[cell], expected[cell])));
  }
}

void RankOrder::add(double actual, double expected) {
  if (std::isnan(actual) || std::isnan(expected)) return;
  run_.emplace_back(expected, actual);
  if (run_.size() == kRankedRun) close_run();
}

void RankOrder::close_run() {
  // Equal expected scores sort by the actual ones, so such pairs never count as swapped.
  std::ranges::sort(run_);
  std::vector<double> actual;
  std::int64_t lower = 0;
  for (const auto& [expected, score] : run_) {
    if (!actual.empty() && expected != run_[actual.size() - 1].first) lower = std::ssize(actual);
    pairs_ += lower;
    actual.push_back(score);
  }
  swapped_ += sort_counting_swaps(actual);
  run_.clear();
}

std::optional<double> RankOrder::agreement() {
  close_run();
  if (pairs_ == 0) return std::nullopt;
  return 1 - (static_cast<double>(swapped_) / static_cast<double>(pairs_));
}

}  // namespace onnx2expr::verify
