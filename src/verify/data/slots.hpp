#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnx2expr/profile.hpp"

namespace onnx2expr::verify {

/// A run of one input's cells that data can give under one name.
struct Slot {
  std::size_t input = 0;
  std::int64_t first = 0;
  Shape shape;
  /// What data may call it, the best name first.
  std::vector<std::string> names;

  std::int64_t cells() const { return cell_count(shape); }
};

Slot whole_slot(const RankProfile& profile, std::size_t input);
/// One for each of the input's features.
std::vector<Slot> feature_slots(const RankProfile& profile, std::size_t input);
/// One for each cell, named as in "x_0", "x[0]" and "x0".
std::vector<Slot> cell_slots(const Slot& slot);

/// Finds a column or an array by name: as written, or else in another case or with other punctuation.
class NameIndex {
 public:
  explicit NameIndex(const std::vector<std::string>& names);

  /// The position of the first of these names that is present. Throws if it is present twice.
  std::optional<std::size_t> find(const std::vector<std::string>& wanted) const;

 private:
  std::multimap<std::string, std::size_t> exact_;
  std::multimap<std::string, std::size_t> loose_;
};

/// Their best names, for a message.
std::string quoted_slots(const std::vector<Slot>& slots);

}  // namespace onnx2expr::verify
