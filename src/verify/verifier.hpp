#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "onnx2expr/report.hpp"
#include "verify/compare.hpp"
#include "verify/match_features.hpp"
#include "verify/second_look.hpp"

namespace onnx2expr::verify {

/// Compares the shipped program with the reference, a block of documents at a time.
class Verifier {
 public:
  explicit Verifier(const Subject& subject);

  /// Adds seeded documents. Those that are not valid for the model are left out.
  void add_samples(std::uint64_t seed);
  /// Adds the user's documents. One that is not valid for the model is an error.
  void add(io::Rows rows);
  Report finish(bool wants_reproducer);

 private:
  struct Side {
    std::vector<Tally> tallies;
    RankOrder rank_order;
  };
  struct Suspect {
    std::string location;
    std::vector<Tensor> inputs;
  };
  /// A block's values on each side. A column of `stored` is empty if the data did not bring it.
  struct Block {
    const io::Rows* rows = nullptr;
    Columns actual;
    Answers reference;
    Columns stored;
  };

  const Subject& subject() const { return subject_.subject(); }
  /// Loaded on first use.
  Reference& reference();
  /// `least_relative` widens the outputs' tolerance, but not the score's.
  Side make_side(double least_relative = 0) const;
  Columns stored_columns(const io::Rows& rows);
  /// Returns the reference's objections to the documents.
  std::vector<std::string> compare(const io::Rows& rows, Answers answers);
  void judge(Block& block, std::int64_t row);
  Uncertainty look_again(const Block& block, std::int64_t row);
  /// The first cell that is wrong, given what is known of the reference's own accuracy.
  std::optional<std::int64_t> wrong_cell(const Block& block, std::int64_t row, std::size_t column,
                                         const Uncertainty* uncertainty) const;
  std::optional<std::int64_t> wrong_stored_cell(const Block& block, std::int64_t row, std::size_t column,
                                                const Uncertainty* uncertainty) const;
  /// From the reference, and from either that or the stored values.
  bool differs(const Block& block, std::int64_t row, const Uncertainty* uncertainty) const;
  bool is_wrong(const Block& block, std::int64_t row, const Uncertainty* uncertainty) const;
  bool names_a_best_class(const Block& block, std::int64_t row, std::size_t column,
                          const Uncertainty& known) const;
  void decide(Report& report) const;

  WithMatchFeatures subject_;
  double tolerance_;
  std::optional<Reference> reference_;
  std::optional<SecondLook> second_look_;
  Side with_reference_;
  std::optional<Side> with_expected_;
  std::int64_t documents_ = 0;
  std::int64_t wrong_documents_ = 0;
  std::int64_t unstable_documents_ = 0;
  /// The documents on which rounding leaves enough of the values to compare, and the range of their scores.
  std::int64_t telling_documents_ = 0;
  ir::Interval scores_{INFINITY, -INFINITY};
  double allowance_at_zero_ = 0;
  std::optional<Suspect> first_mismatch_;
};

}  // namespace onnx2expr::verify
