#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "eval/plan/graph.hpp"

/// The work on labels, which is done before any cell is read. It finds how many rows each value has, and
/// which rows meet.
namespace onnx2expr::eval::mapped {

using StepId = std::uint32_t;
using Row = std::int32_t;
/// Positions among the labels of a row.
using Columns = std::vector<int>;

inline constexpr Row kNoRow = -1;

/// What each kind leaves in its Outcome is listed after the colon.
struct Step {
  enum class Kind : std::uint8_t {
    Input,     ///< The rows of input `left`: labels
    Constant,  ///< The rows of constant `left`: labels
    Index,     ///< A hash table over `columns` of `left`: `slots`, and each row's next equal in `second`
    Match,     ///< For each row of `left`, the row that index `right` has for `columns`: `first`
    Join,      ///< Each such pair of rows: labels, and the two rows in `first` and `second`
    Union,     ///< All rows of `left`, then those that only `right`, a Match into it, has: as for a Join
    Groups,    ///< The distinct keys of index `left`: labels, the `first` row of each, partners in `second`
    Numbers,   ///< Each row's label in the one column of `left`, as a whole number or NaN: `numbers`
    Sorted,    ///< The Numbers `left` in order, less NaN: `numbers`, and their rows in `first`
  };

  Kind kind = Kind::Input;
  StepId left = 0;
  StepId right = 0;
  Columns columns;

  /// Labels in each row; 0 for a step that has no rows of its own.
  int width = 0;
  /// A guess at the number of rows, which decides which side of a join is hashed.
  double expected_rows = 0;
};

/// A key of a hash table, with the first row that has it.
struct Slot {
  std::uint64_t code = 0;
  Row row = kNoRow;
};

/// Its vectors keep their memory from one document to the next.
struct Outcome {
  Row rows = 0;
  /// For Groups: the rounds in which rows take in their partners, until the first of each group has all.
  /// For Sorted: 0 if each row's number is its position.
  int rounds = 0;
  std::vector<Row> first;
  std::vector<Row> second;
  std::vector<double> numbers;
  std::vector<Slot> slots;

  /// The rows are labelled 0, 1, 2 and so on.
  bool is_numbered = false;
  /// The labels are those of a tensor, or else are pointed to.
  std::span<const std::string> given;
  std::vector<const std::string*> picked;
  std::shared_ptr<const std::vector<std::string>> numerals;

  const std::string& label(std::int64_t row, int width, int column) const {
    const auto at = static_cast<std::size_t>(row * width + column);
    return given.empty() ? *picked[at] : given[at];
  }
};

/// Steps follow those that they read, and equal steps are one.
class Steps {
 public:
  StepId input(std::size_t position, int width, bool uses_document);
  /// The tensor's leading axis has the rows.
  StepId constant(const Tensor& labelled, int width);
  /// `columns` of `rows` are looked for in `other_columns` of `other`.
  StepId match(StepId rows, Columns columns, StepId other, Columns other_columns);
  /// Its labels are those of `rows`, and then the rest of the other's.
  StepId join(StepId rows, Columns columns, StepId other, Columns other_columns);
  /// `other_columns` lists the other's columns in the order of those of `rows`.
  StepId unite(StepId rows, StepId other, Columns other_columns);
  StepId groups(StepId rows, Columns kept);
  StepId numbers(StepId rows, int column);
  StepId sorted(StepId rows);

  const Step& operator[](StepId id) const { return steps_[id]; }
  StepId size() const { return static_cast<StepId>(steps_.size()); }
  /// When each step is run, if these inputs differ between documents.
  std::vector<Stage> stages(const std::vector<bool>& per_document) const;

  /// `outcomes` has those of the earlier steps, and `input` is the value for an Input.
  void run(StepId id, std::span<const Outcome* const> outcomes, const Tensor* input, Outcome& outcome) const;

 private:
  StepId add(Step step);
  StepId index(StepId rows, Columns columns);

  std::vector<Step> steps_;
  std::map<std::tuple<Step::Kind, StepId, StepId, Columns>, StepId> known_;
  std::vector<Tensor> constants_;
};

/// 0, 1, 2 and so on.
Columns all_columns(int width);

}  // namespace onnx2expr::eval::mapped
