#pragma once

#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "eval/mapped/masks.hpp"
#include "eval/mapped/table.hpp"
#include "ir/program.hpp"

namespace onnx2expr::eval::mapped {

/// Some mapped dimensions of a value, whose labels are the rows of a step. One dense axis holds those rows.
struct Factor {
  StepId rows = 0;
  /// The dimension of each column.
  ir::Names names;

  /// It sorts before any name in an expression.
  std::string axis() const { return "#" + names.front(); }
  bool operator==(const Factor&) const = default;
};

/// A value in dense form. It has a row for each combination of its factors' rows that no mask rules out, so
/// that a product of two lists is a matrix. What lies in the other cells, and in the padding, means nothing.
struct Rows {
  /// With the axis of each factor, and the indexed dimensions.
  ir::Expr cells;
  std::vector<Factor> factors;
  Masks masks;
};

/// What all translations of one program have in common.
struct Source {
  /// Its values are simplified.
  ir::Program program;
  Steps steps;
  /// By step; null for one that is not constant.
  std::vector<const Outcome*> constant_outcomes;
  /// Large tensors are made once.
  std::map<Table, Tensor> constant_tables;
  std::unordered_map<ir::Expr, Tensor> constant_cells;
};

/// Rewrites expressions as dense ones, in a pool of their own, for rows that fit the given extents. The first
/// translation of a program, which has no extents, finds its steps.
class Translation {
 public:
  Translation(Source& source, std::span<const Extent> extents);

  const std::shared_ptr<ir::Pool>& pool() const { return pool_; }
  Rows translate(ir::Expr root);
  /// A mask with all of the value's row axes.
  ir::Expr presence(const Rows& value);

  /// The features that stand for tables, and for the cells of the program's mapped inputs.
  const std::map<Table, ir::Expr>& tables() const { return tables_; }
  const std::map<StepId, ir::Expr>& inputs() const { return inputs_; }

 private:
  /// For some of a value's factors, the row that goes with each row of another factor.
  using Picks = std::vector<std::pair<Factor, ir::Expr>>;

  // translation.cpp
  Rows translate_node(ir::Expr node, std::vector<Rows> operands);
  Rows input(ir::Expr feature);
  Rows constant(ir::Expr node);
  Rows literal(ir::Expr node, std::span<const Rows> cells);
  Rows renamed(ir::Expr node, Rows value);
  Rows ordered(Rows value, ir::Aggregator first);
  Rows peeked(Rows value, ir::Address address);
  Rows at_label(Rows value, const std::string& name, ir::Expr index);
  ir::Expr row_of(const Factor& factor, ir::Expr number);
  ir::Expr each_row(const Rows& value, ir::Expr body, ir::CellType cell);

  Extent extent(StepId step) const { return extents_.empty() ? Extent() : extents_[step]; }
  ir::Dimension axis_of(const Factor& factor) const { return {factor.axis(), extent(factor.rows).capacity}; }
  ir::Dimensions axes_of(const Rows& value) const;
  /// The dense type of the only factor of a leaf.
  ir::Type leaf_type(ir::Expr leaf, const Factor& factor) const;
  ir::Expr table(StepId step, Table::Field field, const Factor& along, int round = 0);
  /// The mask that rules out the factor's padding.
  ir::Expr exists(const Factor& factor);
  /// Renames those of the dimensions that the cells have. A product stays one, and zeros stay known.
  ir::Expr with_names(ir::Expr cells, const ir::Renaming& renaming);
  /// Like `masked` with 0, but it skips what is known to be 0 already.
  ir::Expr zeroed(ir::Expr cells, const Masks& masks);

  // joins.cpp
  /// Gives both values the rows that a join has. Returns those, without cells.
  Rows meet(Rows& left, Rows& right);
  void meet_in(std::vector<Factor> members, Rows& left, Rows& right);
  /// Gives both values the same factors, with masks that tell which rows each had.
  void unite(Rows& left, Rows& right);
  void flatten(Rows& value);
  /// Puts one factor in place of those picked. An empty pick takes each row as it is.
  void move_rows(Rows& value, const Picks& picks, const Factor& onto);
  Rows merged(Rows left, Rows right, ir::Expr body);
  Rows chosen(ir::Expr condition, Rows then_value, Rows else_value);

  // reductions.cpp
  Rows reduced(Rows value, ir::Aggregator aggregator, const ir::Names& names);
  Rows counted(Rows value, const ir::Names& names);
  ir::Expr summed(ir::Expr cells, const Masks& masks, const ir::Names& axes, const ir::Names& indexed);
  ir::Expr grouped(ir::Expr cells, const Factor& from, const Factor& to, ir::Aggregator aggregator);

  Source& source_;
  std::span<const Extent> extents_;
  std::shared_ptr<ir::Pool> pool_ = std::make_shared<ir::Pool>();
  std::unordered_map<ir::Expr, Rows> images_;
  std::map<Table, ir::Expr> tables_;
  std::map<StepId, ir::Expr> inputs_;
  /// For some cells, the masks outside of which they are 0.
  std::unordered_map<ir::Expr, Masks> zero_outside_;
  int generates_ = 0;
};

}  // namespace onnx2expr::eval::mapped
