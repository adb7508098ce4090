#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "opt/dataflow.hpp"

/// Work that goes row by row along one dimension, and so can be done on fewer rows.
namespace onnx2expr::opt {

/// A dense value, seen along one of its dimensions. For a reduction, it may be one that goes away.
struct Rows {
  Expr value;
  std::string dimension;

  std::int64_t count() const;
  bool operator==(const Rows&) const = default;
  /// Inputs come before their users.
  bool operator<(const Rows& other) const {
    return std::tuple(value.id(), dimension) < std::tuple(other.value.id(), other.dimension);
  }
};

/// The same operation on so many rows, with what `cut` gives for each input that has them. Empty if a row
/// depends on its position or on other rows. A softmax and a reduction count as going row by row.
Expr with_rows(const Rows& rows, std::int64_t count, const std::function<Expr(const Rows&)>& cut);

/// For each value, the inputs that have its rows. A source, whose rows cannot be followed further, has no
/// list.
using RowGraph = std::map<Rows, std::optional<std::vector<Rows>>>;
/// The top and all that it follows from. Empty if that is too much to write out several times.
RowGraph row_graph(const Rows& top);

/// A maximum or a minimum along some dimensions.
inline bool is_extreme(Expr value) {
  return value.is(Kind::Extreme) || value.is(Aggregator::Max) || value.is(Aggregator::Min);
}

/// The feature whose cells the value holds as they are, if any.
Expr feature_behind(Expr value);

/// The largest parts of a concat along the rows that lie in [begin, end), and slices of what lies partly in
/// it. Any other value gives one slice.
std::vector<Expr> parts_between(const Rows& rows, std::int64_t begin, std::int64_t end);
Expr first_rows(const Rows& rows, std::int64_t count);

}  // namespace onnx2expr::opt
