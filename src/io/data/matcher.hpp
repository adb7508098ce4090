#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/data/intake.hpp"

/// Decides which columns, arrays or fields feed which inputs, for files and for values in memory alike.
/// Where there is not exactly one way to read them, it throws.
namespace onnx2expr::io {

/// What the names are of.
enum class Container : std::uint8_t {
  Table,
  /// A table too, but this row of a file is not yet known to be its header.
  HeaderRow,
  /// These two have no order.
  Arrays,
  Fields,
};

/// Columns count from 0.
struct ColumnUse {
  std::size_t column = 0;
  /// With several cells, the column holds lists.
  Slot slot;
};

struct Match {
  std::vector<ColumnUse> uses;
  /// The columns that are named as the program's masks, each with its mask.
  std::vector<std::pair<std::size_t, const RankProfile::Mask*>> masks;
  std::optional<std::size_t> expected;
  std::optional<std::size_t> id;
  /// What the data does not give: features to compute from their leaves, and query inputs that keep their
  /// defaults.
  std::vector<Slot> derived;
};

Match match_columns(const Intake& intake, const std::vector<std::string>& names, Container container);
/// Only those that the user chose.
std::vector<ColumnUse> chosen_columns(const Intake& intake, const std::vector<std::string>& names,
                                      Container container);

/// Throws if a name is that of a mask which the program supplies. Only arrays can be checked against one.
void refuse_masks(const Signature& signature, const std::vector<std::string>& names);

/// `what` is "column", "array" or "field".
[[noreturn]] void refuse_missing(const Signature& signature, const std::vector<Slot>& missing,
                                 std::string_view what, const std::vector<std::string>& found);

}  // namespace onnx2expr::io
