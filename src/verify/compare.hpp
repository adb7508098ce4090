#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "io/data/rows.hpp"
#include "onnx/load/model.hpp"
#include "onnx2expr/report.hpp"

namespace onnx2expr::verify {

/// An error past this share of a value leaves nothing of it to compare.
inline constexpr double kNear = 0.1;

/// 0 between two NaNs, and infinite if only one side is NaN.
double absolute_error(double actual, double expected);

struct Tolerance {
  double relative = 0;
  double absolute = 0;

  /// NaN agrees with NaN, and an infinity only with itself. A sum that cancels keeps the rounding error of
  /// its terms, so a value below `usual_size` gets the allowance of one that large.
  bool allows(double actual, double expected, double usual_size = 0) const;
};

/// How the two differ in element type, in shape or in their first cell beyond the tolerance; "" if they
/// agree. Integers and strings must be equal.
std::string first_difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance);

/// The relative tolerance for the coarsest floating type that the model computes in.
double relative_tolerance(const load::Graph& graph);

/// The distance from 1 to the next value of a floating type.
double last_bit(ElementType type);

/// Integers must be equal. A floating type also cannot tell apart the values that underflow in it.
Tolerance tolerance_for(ElementType type, double relative);

/// The first cell that lies beyond the tolerance.
std::optional<Difference> first_mismatch(const Tensor& actual, const Tensor& expected, double relative);

/// The cells as numbers. A string counts as its position in `labels`, or else as its hash.
std::vector<double> numbers_of(const Tensor& tensor, const std::vector<std::string>& labels = {});

/// Builds the Comparison of one output, block by block.
class Tally {
 public:
  Tally(std::string name, std::int64_t cells, Tolerance tolerance);
  /// A score must also keep its place among the others, unless only its last bits are off.
  static Tally of_score(ElementType type, Tolerance tolerance);

  /// Takes note of a block's expected values, before its documents are judged.
  void calibrate(std::span<const double> expected);
  bool allows(double actual, double expected) const;
  /// The first cell of a document that is not allowed.
  std::optional<std::int64_t> mismatch(std::span<const double> actual,
                                       std::span<const double> expected) const;
  /// Whether each cell is off by no more than `kNear` of its own size, or of the usual one.
  bool is_near(std::span<const double> actual, std::span<const double> expected) const;
  /// Records a document, and the cell at which it is wrong, if any.
  void add(std::span<const double> actual, std::span<const double> expected, const io::Rows& rows,
           std::int64_t row, std::optional<std::int64_t> wrong_cell);
  void add_conflict(const std::string& conflict) { comparison_.conflict = conflict; }

  const Comparison& comparison() const { return comparison_; }
  /// How far a value of the block may be from an expected zero.
  double allowance_at_zero() const { return tolerance_.absolute + (tolerance_.relative * usual_size_); }

 private:
  Comparison comparison_;
  std::size_t cells_;
  Tolerance tolerance_;
  double usual_size_ = 0;
  /// For a score: what its last bits are worth, and the block's expected values in order.
  std::optional<Tolerance> last_bits_;
  std::vector<double> ranking_;
};

/// Counts the pairs of documents that two scorings order alike, within runs of a bounded length.
class RankOrder {
 public:
  void add(double actual, double expected);
  /// Empty if no two documents differ in their expected scores.
  std::optional<double> agreement();

 private:
  void close_run();

  /// The expected and the actual score.
  std::vector<std::pair<double, double>> run_;
  std::int64_t pairs_ = 0;
  std::int64_t broken_ = 0;
};

}  // namespace onnx2expr::verify
