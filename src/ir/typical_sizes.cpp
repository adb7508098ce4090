#include "ir/typical_sizes.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ir/walk.hpp"

namespace onnx2expr::ir {
namespace {

constexpr double kUsualLength = 32;

struct Size {
  double rows = 1;
  /// How many labels each mapped dimension has.
  std::map<std::string, double> labels;
};

struct Memo {
  std::map<std::string, double> lengths;
  std::unordered_map<Expr, Size> sizes;
};

Size of_leaf(Expr leaf, const Memo& memo) {
  Size size{kUsualLength};
  if (leaf.is(Kind::Constant)) size.rows = static_cast<double>(leaf.value().shape().front());
  if (leaf.is(Kind::Feature) && memo.lengths.contains(leaf.name())) size.rows = memo.lengths.at(leaf.name());
  for (const std::string& name : leaf.type().mapped_part().names()) size.labels[name] = size.rows;
  return size;
}

/// The smaller side is taken to find all its labels in the larger.
Size joined(Size left, const Size& right) {
  left.rows *= right.rows;
  for (const auto& [name, count] : right.labels) {
    const auto [own, is_new] = left.labels.emplace(name, count);
    if (!is_new) left.rows /= std::max({own->second, count, 1.0});
    own->second = std::min(own->second, count);
  }
  return left;
}

Size of_node(Expr node, const Memo& memo) {
  if (node.operands().empty() || node.is(Kind::Literal)) return of_leaf(node, memo);
  Size all;
  for (const Expr operand :
       node.operands().subspan(node.is(Kind::If) ? 1 : 0, node.is(Kind::If) ? 1 : std::dynamic_extent)) {
    if (!operand.type().is_dense()) all = joined(all, memo.sizes.at(operand));
  }
  Size size;
  for (const auto& [name, count] : all.labels) {
    const std::string own = node.is(Kind::Rename) ? node.names()[node[0].type().axis_of(name)] : name;
    if (!node.type().has(own)) continue;
    size.labels[own] = count;
    size.rows *= count;
  }
  size.rows = std::min(size.rows, all.rows);
  return size;
}

}  // namespace

void set_typical_lengths(Pool& pool, std::map<std::string, double> lengths) {
  pool.memo<Memo>() = {std::move(lengths), {}};
}

double typical_rows(Expr value) {
  if (value.type().is_dense()) return 1;
  Memo& memo = value.pool().memo<Memo>();
  const auto is_open = [&](Expr node) { return !node.type().is_dense() && !memo.sizes.contains(node); };
  for (const Expr node : postorder({&value, 1}, is_open)) {
    if (is_open(node)) memo.sizes.emplace(node, of_node(node, memo));
  }
  return memo.sizes.at(value).rows;
}

}  // namespace onnx2expr::ir
