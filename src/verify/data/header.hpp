#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verify/data/intake.hpp"
#include "verify/data/records.hpp"

namespace onnx2expr::verify {

/// A table's header row, and what each of its columns feeds. Columns count from 0.
struct TableHeader {
  struct Use {
    std::size_t column = 0;
    /// With several cells, the column holds lists.
    Slot slot;
  };

  Record record;
  char delimiter = ',';
  std::vector<std::string> names;
  std::vector<Use> uses;
  std::optional<std::size_t> expected;
  std::optional<std::size_t> id;
  /// Nothing but their order ties the columns to the model.
  bool is_by_order = false;
};

/// The first of a file's first records, and the delimiter, that give every column that is needed.
TableHeader find_header(const Intake& intake, const std::vector<Record>& records);

}  // namespace onnx2expr::verify
