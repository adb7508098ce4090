#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/data/matcher.hpp"
#include "io/data/records.hpp"

namespace onnx2expr::io {

/// A table's header row, and what each of its columns feeds.
struct TableHeader {
  /// In a file with no header, the first row of data.
  Record record;
  char delimiter = ',';
  std::vector<std::string> names;
  Match match;
};

/// The first of a file's first records, and the delimiter, that give every column that is needed.
TableHeader find_header(const Intake& intake, const std::vector<Record>& records);

}  // namespace onnx2expr::io
