#include "verify/compare.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "ir/operators.hpp"
#include "onnx/load/file.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::verify {
namespace {

constexpr double kFloatTolerance = 1e-4;
constexpr double kFloat16Tolerance = 1e-2;
constexpr double kBFloat16Tolerance = 5e-2;
/// An error within the tolerance may carry a score past one in so many of the others.
constexpr std::int64_t kScoresForEachPassed = 100;
/// Among a few scores, two could otherwise swap without passing any other.
constexpr double kShareOfSpread = 0.25;
constexpr std::size_t kListedMismatches = 5;
constexpr std::size_t kRankedRun = 1 << 16;

double relative_for(std::optional<ElementType> type) {
  if (type == ElementType::BFloat16) return kBFloat16Tolerance;
  return type == ElementType::Float16 ? kFloat16Tolerance : kFloatTolerance;
}

/// The pairs of equal values in a sorted range.
template <class Sorted>
std::int64_t equal_pairs(const Sorted& values) {
  std::int64_t pairs = 0;
  std::int64_t equals_before = 0;
  for (std::size_t position = 1; position < values.size(); ++position) {
    equals_before = values[position] == values[position - 1] ? equals_before + 1 : 0;
    pairs += equals_before;
  }
  return pairs;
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

/// Sorts the values, and counts the pairs that were not in ascending order.
std::int64_t sort_counting_swaps(std::span<double> values) {
  if (values.size() < 2) return 0;
  const std::span<double> left = values.first(values.size() / 2);
  const std::span<double> right = values.subspan(left.size());
  std::int64_t swaps = sort_counting_swaps(left) + sort_counting_swaps(right);
  auto larger = left.begin();
  for (const double value : right) {
    while (larger != left.end() && *larger < value) ++larger;
    swaps += left.end() - larger;
  }
  std::ranges::inplace_merge(values, values.begin() + std::ssize(left));
  return swaps;
}

}  // namespace

double absolute_error(double actual, double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  const double error = std::fabs(actual - expected);
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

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

double relative_tolerance(const load::Graph& graph) {
  double tolerance = kFloatTolerance;
  const auto meet = [&](double other) { tolerance = std::max(tolerance, other); };
  for (const load::ValueInfo& input : graph.inputs) meet(relative_for(input.element_type));
  for (const load::ValueInfo& output : graph.outputs) meet(relative_for(output.element_type));
  for (const load::Node& node : graph.nodes) {
    for (const ElementType type : {ElementType::Float16, ElementType::BFloat16}) {
      if (node.op_type == "Cast" && node.attribute<std::int64_t>("to") == load::data_type_of(type))
        meet(relative_for(type));
    }
    for (const load::Graph* body : node.subgraphs()) meet(relative_tolerance(*body));
  }
  return tolerance;
}

double last_bit(ElementType type) {
  switch (type) {
    case ElementType::BFloat16: return 0x1p-7;
    case ElementType::Float16: return 0x1p-10;
    case ElementType::Float: return 0x1p-23;
    default: return 0x1p-52;
  }
}

Tolerance tolerance_for(ElementType type, double relative) {
  if (!is_floating(type)) return {};
  if (type == ElementType::Double) return {relative, std::numeric_limits<double>::min()};
  return {relative, type == ElementType::Float16 ? 0x1p-24 : std::numeric_limits<float>::min()};
}

std::optional<Difference> first_mismatch(const Tensor& actual, const Tensor& expected, double relative) {
  const std::vector<double> got = numbers_of(actual);
  const std::vector<double> wanted = numbers_of(expected);
  if (got.size() != wanted.size()) return Difference{.actual = NAN, .expected = NAN, .error = INFINITY};
  Tally tally("", expected.size(), tolerance_for(expected.element_type(), relative));
  tally.calibrate(wanted);
  return tally.mismatch(got, wanted).transform([&](std::int64_t cell) {
    return Difference{"", cell, got[cell], wanted[cell], absolute_error(got[cell], wanted[cell])};
  });
}

std::vector<double> numbers_of(const Tensor& tensor, const std::vector<std::string>& labels) {
  if (tensor.element_type() != ElementType::String) return tensor.to_doubles();
  std::vector<double> numbers;
  for (const std::string& cell : tensor.cells<std::string>()) {
    const auto label = std::ranges::find(labels, cell);
    numbers.push_back(label != labels.end() ? static_cast<double>(label - labels.begin())
                                            : ir::string_value(cell));
  }
  return numbers;
}

Tally::Tally(std::string name, std::int64_t cells, Tolerance tolerance)
    : comparison_{.name = std::move(name)}, cells_(static_cast<std::size_t>(cells)), tolerance_(tolerance) {}

Tally Tally::of_score(ElementType type, Tolerance tolerance) {
  Tally tally("score", 1, tolerance);
  tally.last_bits_ = tolerance_for(type, 2 * last_bit(type));
  return tally;
}

void Tally::calibrate(std::span<const double> expected) {
  usual_size_ = usual_size(expected);
  if (!last_bits_) return;
  ranking_.assign(expected.begin(), expected.end());
  std::erase_if(ranking_, [](double score) { return std::isnan(score); });
  std::ranges::sort(ranking_);
}

bool Tally::allows(double actual, double expected) const {
  if (!tolerance_.allows(actual, expected, usual_size_)) return false;
  if (!last_bits_ || last_bits_->allows(actual, expected)) return true;
  const double spread = ranking_.empty() ? 0 : ranking_.back() - ranking_.front();
  if (spread > 0 && std::fabs(actual - expected) > spread * kShareOfSpread) return false;
  const auto [low, high] = std::minmax(actual, expected);
  const auto passed = std::ranges::lower_bound(ranking_, high) - std::ranges::upper_bound(ranking_, low);
  return passed <= std::ssize(ranking_) / kScoresForEachPassed;
}

std::optional<std::int64_t> Tally::mismatch(std::span<const double> actual,
                                            std::span<const double> expected) const {
  for (std::size_t cell = 0; cell < cells_; ++cell) {
    if (!allows(actual[cell], expected[cell])) return static_cast<std::int64_t>(cell);
  }
  return std::nullopt;
}

bool Tally::is_near(std::span<const double> actual, std::span<const double> expected) const {
  return std::ranges::equal(actual, expected, [&](double got, double wanted) {
    return Tolerance{.relative = kNear}.allows(got, wanted, usual_size_);
  });
}

void Tally::add(std::span<const double> actual, std::span<const double> expected, const io::Rows& rows,
                std::int64_t row, std::optional<std::int64_t> wrong_cell) {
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
    if (allows(actual[cell], expected[cell]) && error > tolerance_.absolute)
      comparison_.largest_share =
          std::max(comparison_.largest_share, std::min(relative, error / usual_size_));
  }
  comparison_.values += static_cast<std::int64_t>(cells_);
  if (!wrong_cell) return;
  ++comparison_.mismatched_documents;
  if (comparison_.mismatches.size() < kListedMismatches) {
    const auto cell = static_cast<std::size_t>(*wrong_cell);
    comparison_.mismatches.push_back(at(cell, absolute_error(actual[cell], expected[cell])));
  }
}

void RankOrder::add(double actual, double expected) {
  if (std::isnan(actual) || std::isnan(expected)) return;
  run_.emplace_back(expected, actual);
  if (run_.size() == kRankedRun) close_run();
}

void RankOrder::close_run() {
  // Equal expected scores sort by the actual ones, so such a pair counts as swapped only if it ties on both
  // sides.
  std::ranges::sort(run_);
  std::vector<double> actual(std::from_range, run_ | std::views::values);
  pairs_ += (std::ssize(run_) * (std::ssize(run_) - 1) / 2) - equal_pairs(run_ | std::views::keys);
  // A tie loses the order too.
  broken_ += sort_counting_swaps(actual) - equal_pairs(run_);
  run_.clear();
}

std::optional<double> RankOrder::agreement() {
  close_run();
  if (pairs_ == 0) return std::nullopt;
  return 1 - (static_cast<double>(broken_) / static_cast<double>(pairs_));
}

}  // namespace onnx2expr::verify
