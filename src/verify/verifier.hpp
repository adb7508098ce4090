#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "onnx2expr/report.hpp"
#include "verify/compare.hpp"
#include "verify/reference.hpp"
#include "verify/segments.hpp"

namespace onnx2expr::verify {

/// Compares the shipped program with the reference, a block of documents at a time.
class Verifier {
 public:
  explicit Verifier(const Subject& subject);

  /// Adds seeded documents, and ones aimed at the model's branches.
  void add_samples(std::uint64_t seed);
  /// Adds the user's documents. One that ONNX Runtime rejects is an error.
  void add(Rows rows);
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

  struct Totals {
    Side with_reference;
    std::optional<Side> with_expected;
    std::int64_t documents = 0;
    std::int64_t second_looks = 0;
    std::int64_t unstable_documents = 0;
    std::optional<Suspect> first_mismatch;
  };

  /// Loaded on first use.
  Reference& reference();
  /// `least_relative` widens the outputs' tolerance, but not the score's.
  Side make_side(double least_relative = 0) const;
  /// As `compare`, but turns to the -O0 program if a mismatch is ONNX Runtime's own.
  void judge(const Rows& rows, const Answers& answers);
  void compare(const Rows& rows, const Answers& answers);
  void compare_with_expected(const Rows& rows, const Columns& actual, const std::vector<bool>& excused);
  bool differs(const Columns& actual, const Columns& expected, std::int64_t row) const;
  bool is_cascade(const std::vector<Tensor>& document, const Columns& actual, const Columns& expected,
                  std::int64_t row);
  bool is_unstable(const std::vector<Tensor>& document, const Columns& actual, const Columns& expected,
                   std::int64_t row);
  bool is_tie(const Columns& actual, const Columns& expected, std::int64_t row) const;

  Subject subject_;
  std::int64_t longest_sum_;
  Precision precision_;
  std::optional<Reference> reference_;
  std::optional<Segments> segments_;
  Totals totals_;
};

}  // namespace onnx2expr::verify
