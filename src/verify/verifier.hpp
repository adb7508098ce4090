#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "onnx2expr/onnx2expr.hpp"
#include "verify/compare.hpp"
#include "verify/reference.hpp"

namespace onnx2expr::verify {

/// Compares the shipped program with the reference, a block of documents at a time.
class Verifier {
 public:
  explicit Verifier(const Subject& subject);

  /// From now on, the expected values are the trainer's.
  void consult(Trainer trainer) { trainer_ = std::move(trainer); }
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
  struct Cells;

  /// Loaded on first use.
  Reference& reference();
  /// `least_relative` widens the outputs' tolerance, but not the score's.
  Side make_side(double least_relative = 0) const;
  Columns predicted_columns(const io::Rows& rows);
  Columns stored_columns(const io::Rows& rows);
  /// Returns the reference's objections to the documents.
  std::vector<std::string> compare(const io::Rows& rows, Answers answers);
  /// False if ONNX defines no result for the document, which then does not count.
  bool judge(std::span<Cells> document, const io::Rows& rows, std::int64_t row);
  /// Adds what the reference says of its own accuracy. False as for `judge`.
  bool look_again(std::span<Cells> document, const std::vector<Tensor>& inputs);
  bool names_a_best_class(std::span<const Cells> document, std::size_t column) const;
  void decide(Report& report) const;

  std::shared_ptr<const Subject> subject_;
  double tolerance_;
  std::optional<Reference> reference_;
  std::optional<Trainer> trainer_;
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
