#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/cell_function.hpp"
#include "ir/cell_reader.hpp"
#include "ir/forest.hpp"
#include "ir/program.hpp"

namespace onnx2expr::verify {

struct InputCell {
  std::size_t input = 0;
  std::int64_t offset = 0;

  auto operator<=>(const InputCell&) const = default;
};

struct CellValue {
  /// For a string, its `string_value`.
  double number = 0;
  std::string_view text;
};

/// Where the model expects a cell's values to lie.
struct Hint {
  double center = 0;
  double spread = 0;
};
using Hints = std::map<InputCell, std::vector<Hint>>;

enum class Aim : std::uint8_t { Below, Above, Missing, Infinite };

/// Finds the values of a program's input cells that put a tree's split to the test.
class ProbeValues {
 public:
  explicit ProbeValues(const ir::Program& program);

  /// The input cells that these nodes compare with several known values, and those values.
  std::map<InputCell, std::vector<CellValue>> categories_in(std::span<const ir::Expr> nodes);

  /// What the program's scalers and comparisons with constants say about the input cells. Trees have probes
  /// instead.
  Hints hints();

  /// The one cell that the feature depends on.
  std::optional<InputCell> cell_of(ir::Expr feature);
  /// Whether the feature tests its one cell against known whole numbers.
  bool is_categorical(ir::Expr feature);
  /// The rest are for features that have such a cell.
  bool is_below(const ir::Split& split, const CellValue& value);
  /// Below and Above give the value closest to the threshold, or a category. `pick` chooses among equals.
  std::optional<CellValue> aim_at(ir::Expr condition, Aim aim, std::uint64_t pick);

 private:
  struct Source {
    InputCell cell;
    ir::CellFunction function;
  };
  struct Sides {
    std::vector<CellValue> below;
    std::vector<CellValue> above;
  };

  const std::optional<Source>& source_of(ir::Expr feature);
  std::vector<CellValue> candidates(const ir::Split& split);

  const ir::Program& program_;
  ir::CellReader reader_ = ir::CellReader::down_to_features();
  /// Of a tensor feature, its first cell.
  std::unordered_map<ir::Expr, InputCell> cells_;
  std::unordered_map<ir::Expr, std::optional<Source>> sources_;
  std::unordered_map<ir::Expr, Sides> sides_;
};

}  // namespace onnx2expr::verify
