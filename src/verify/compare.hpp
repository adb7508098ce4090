#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "load/model.hpp"
#include "onnx2expr/report.hpp"
#include "verify/rows.hpp"

namespace onnx2expr::verify {

/// ONNX Runtime sums floats in a float, which past this many terms can be off by whole percents.
inline constexpr std::int64_t kLongestUsableSum = 1 << 20;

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

/// What a model's own arithmetic lets two correct runs differ by.
struct Precision {
  /// Follows the coarsest floating type that the model computes in.
  Tolerance floats;
  /// The model rounds values to integers on the way, so a last bit can move a value by a whole step.
  bool is_quantized = false;
  /// Inputs choose branches exactly, so no nearby input may stand in for another.
  bool has_trees = false;

  Tolerance of(ElementType type) const;
  /// The first cell that lies beyond the tolerance for its type.
  std::optional<Difference> first_mismatch(const Tensor& actual, const Tensor& expected) const;
};

/// `longest_sum` is in terms; see `longest_float_sum`.
Precision precision_of(const load::Graph& graph, std::int64_t longest_sum = 0);

/// Whether the node rounds real values to integer steps.
bool quantizes(const load::Node& node);

/// The cells as numbers. A string counts as its position in `labels`, or else as its hash.
std::vector<double> numbers_of(const Tensor& tensor, const std::vector<std::string>& labels = {});

/// Builds the Comparison of one output, block by block.
class Tally {
 public:
  Tally(std::string name, std::int64_t cells, Tolerance tolerance);

  /// Takes note of a block's expected values, before its documents are judged.
  void calibrate(std::span<const double> expected);
  /// The first cell of a document that lies beyond the tolerance.
  std::optional<std::int64_t> mismatch(std::span<const double> actual,
                                       std::span<const double> expected) const;
  /// Whether each cell is off by less than its own size, or than the usual one.
  bool is_near(std::span<const double> actual, std::span<const double> expected) const;
  bool allows(double actual, double expected) const {
    return tolerance_.allows(actual, expected, usual_size_);
  }
  void add(std::span<const double> actual, std::span<const double> expected, const Rows& rows,
           std::int64_t row, bool is_excused = false);
  void add_conflict(const std::string& conflict) { comparison_.conflict = conflict; }

  /// One document's part of a block's values.
  std::span<const double> part(const std::vector<double>& block, std::int64_t row) const;
  const Comparison& comparison() const { return comparison_; }

 private:
  Comparison comparison_;
  std::size_t cells_;
  Tolerance tolerance_;
  double usual_size_ = 0;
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
  std::int64_t swapped_ = 0;
};

}  // namespace onnx2expr::verify
