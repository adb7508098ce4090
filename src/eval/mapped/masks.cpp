#include "eval/mapped/masks.hpp"

#include <algorithm>

#include "ir/walk.hpp"

namespace onnx2expr::eval::mapped {
namespace {

using ir::Expr;

/// Builds a generate whose indices have names of their own, so that it captures none that its operands use.
class Generate {
 public:
  Generate(ir::Pool& pool, std::string prefix) : pool_(pool), prefix_(std::move(prefix)) {}

  Expr index(const ir::Dimension& dimension) {
    const std::string name = prefix_ + dimension.name;
    dimensions_.push_back({name, dimension.size});
    renaming_.emplace_back(name, dimension.name);
    return pool_.index(name);
  }

  Expr of(Expr body, ir::CellType cell) const {
    return rename(generate(ir::Type(cell, dimensions_), body), renaming_);
  }

 private:
  ir::Pool& pool_;
  std::string prefix_;
  ir::Dimensions dimensions_;
  ir::Renaming renaming_;
};

}  // namespace

void add_mask(Masks& masks, Expr mask) {
  if (!mask.is_number(1) && !std::ranges::contains(masks, mask)) masks.push_back(mask);
}

Expr all_of(ir::Pool& pool, const Masks& masks) {
  return masks.empty() ? pool.number(1) : balanced(ir::BinaryOp::Mul, masks);
}

Expr as_mask(Expr truth) { return cell_cast(truth, ir::CellType::Float); }

Expr spread_over(Expr mask, const ir::Type& type) {
  return mask * fill(mask.pool(), type.with_cell(ir::CellType::Float), 1);
}

Expr masked(Expr cells, Expr mask, double filler) {
  if (mask.is_number(1)) return cells;
  ir::Pool& pool = cells.pool();
  return join(cells, mask, if_else(pool.parameter(1), pool.parameter(0), pool.number(filler)));
}

Expr selected(Expr mask, Expr taken, Expr other) {
  // Adding -0 changes no number, not even a zero.
  return masked(taken, mask, -0.0) + masked(other, 1 - mask, -0.0);
}

Expr gathered(Expr cells, const ir::Address& positions, const ir::Dimension& along) {
  Generate result(cells.pool(), "$");
  const Expr row = result.index(along);
  ir::Address address;
  for (const ir::Dimension& dimension : cells.type().dimensions()) {
    const auto found = std::ranges::find(positions, dimension.name, &ir::Address::value_type::first);
    address.emplace_back(dimension.name, found == positions.end() ? result.index(dimension)
                                                                  : peek(found->second, {{along.name, row}}));
  }
  return result.of(peek(cells, std::move(address)), cells.type().cell());
}

Expr copied(ir::Pool& pool, Expr node, std::span<const Expr> operands) {
  switch (node.kind()) {
    case ir::Kind::Number: return pool.number(node.number());
    case ir::Kind::String: return pool.string(node.name());
    case ir::Kind::Feature: return pool.feature(node.name(), node.type(), node.uses_document());
    case ir::Kind::Constant: return pool.constant(node.type(), node.value());
    case ir::Kind::Index: return pool.index(node.name());
    case ir::Kind::Parameter:
      return node.number() == ir::Pool::kSubspaceParameter ? pool.subspace(node.type())
                                                           : pool.parameter(static_cast<int>(node.number()));
    default:
      return pool.make(node.kind(), static_cast<std::uint8_t>(node.aggregator()), node.type(), operands,
                       node.names());
  }
}

Expr for_each_row(Expr cells, const ir::Dimensions& rows, Expr body, ir::CellType cell,
                  const std::string& prefix) {
  ir::Pool& pool = cells.pool();
  Generate result(pool, prefix);
  ir::Address address;
  for (const ir::Dimension& dimension : rows) address.emplace_back(dimension.name, result.index(dimension));
  const Expr row = peek(cells, std::move(address));

  ir::Images images;
  for (const Expr node : ir::postorder({&body, 1}, &Expr::uses_parameter)) {
    if (!node.uses_parameter()) {
      images[node] = node;
    } else if (node.is(ir::Kind::Parameter) && node.number() == ir::Pool::kSubspaceParameter) {
      images[node] = row;
    } else {
      std::vector<Expr> operands;
      for (const Expr operand : node.operands()) operands.push_back(images.at(operand));
      images[node] = copied(pool, node, operands);
    }
  }
  ir::Address inside;
  for (const ir::Dimension& dimension : body.type().dimensions())
    inside.emplace_back(dimension.name, result.index(dimension));
  return result.of(peek(images.at(body), std::move(inside)), cell);
}

}  // namespace onnx2expr::eval::mapped
