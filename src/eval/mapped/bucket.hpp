#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "eval/evaluator.hpp"
#include "eval/mapped/translation.hpp"

namespace onnx2expr::eval::mapped {

/// The dense program for documents whose rows have the same extents.
class Bucket {
 public:
  /// Where one of the dense program's inputs comes from.
  struct Supply {
    enum class Kind : std::uint8_t { Dense, Rows, Table };

    Kind kind = Kind::Dense;
    /// For Dense and Rows, one of the mapped program's inputs.
    std::size_t input = 0;
    Table table;
    /// For Rows and Table.
    ElementType type = ElementType::Float;
    /// For one document, with the padding.
    std::int64_t cells = 0;
  };

  Bucket(Source& source, std::span<const Extent> extents);

  const std::vector<Supply>& supplies() const { return supplies_; }
  /// Gives a row for each document, or one for all: the cells of each output in turn, and after them the
  /// presence of the rows of each mapped one.
  Results run(std::span<const Tensor> supplied, int threads) const { return dense_->run(supplied, threads); }

  /// One document's value of a mapped output. `row` is the document's in `results`.
  Tensor mapped_output(std::size_t output, const Results& results, std::int64_t row,
                       std::span<const Outcome* const> outcomes) const;

 private:
  struct Layout {
    ir::Type type;
    /// In the order of their axes.
    std::vector<Factor> factors;
    Shape capacities;
    /// Among the dense program's outputs.
    std::size_t presence = 0;
  };

  std::vector<Supply> supplies_;
  std::vector<Layout> layouts_;
  std::optional<eval::Evaluator> dense_;
};

}  // namespace onnx2expr::eval::mapped
