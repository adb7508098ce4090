#include "ir/cell_reader.hpp"

#include <algorithm>

#include "ir/definition.hpp"
#include "ir/forest.hpp"
#include "ir/rounding.hpp"
#include "ir/walk.hpp"

namespace onnx2expr::ir {
namespace {

/// Preprocessing is a few steps long. Stopping here bounds the recursion.
constexpr int kMaxDepth = 48;

using Position = std::map<std::string, std::int64_t>;

Position position_of(const Type& type, std::int64_t offset) {
  Position position;
  for (int axis = type.rank() - 1; axis >= 0; --axis) {
    const Dimension& dimension = type.dimensions()[axis];
    position[dimension.name] = offset % dimension.size;
    offset /= dimension.size;
  }
  return position;
}

std::int64_t offset_of(const Type& type, const Position& position) {
  std::int64_t offset = 0;
  for (const Dimension& dimension : type.dimensions()) {
    offset = offset * dimension.size + position.at(dimension.name);
  }
  return offset;
}

Address address_at(Pool& pool, const Position& position) {
  Address address;
  for (const auto& [name, index] : position)
    address.emplace_back(name, pool.number(static_cast<double>(index)));
  return address;
}

bool has_fixed_address(Expr peek_node) {
  return std::ranges::all_of(peek_node.operands().subspan(1),
                             [](Expr index) { return index.is(Kind::Number); });
}

/// Where a cell of the peek's result lies in the tensor that it reads.
Position position_in_operand(Expr peek_node, Position position) {
  for (std::size_t i = 0; i < peek_node.names().size(); ++i) {
    position[peek_node.names()[i]] = static_cast<std::int64_t>(peek_node[i + 1].number());
  }
  return position;
}

}  // namespace

CellReader CellReader::down_to_features() {
  CellReader reader;
  reader.computes_on_peeks_ = true;
  return reader;
}

CellReader CellReader::unrolling(std::size_t most_cells, std::function<bool(Expr)> must_be_exact) {
  CellReader reader = down_to_features();
  reader.most_cells_to_unroll_ = most_cells;
  reader.must_be_exact_ = std::move(must_be_exact);
  return reader;
}

Expr CellReader::read(Expr tensor, std::int64_t offset, int depth) {
  if (const auto known = cells_.find({tensor.id(), offset}); known != cells_.end()) return known->second;
  Expr result = depth < kMaxDepth ? look_through(tensor, offset, depth + 1) : Expr();
  if (!result) result = peek(tensor, address_at(tensor.pool(), position_of(tensor.type(), offset)));
  return cells_[{tensor.id(), offset}] = result;
}

Expr CellReader::read_for(Expr reader, Expr operand, const Position& position, int depth) {
  const Expr cell = read(operand, offset_of(operand.type(), position), depth);
  const bool must_round = must_be_exact_ && operand.type().cell() == CellType::Float && must_be_exact(reader);
  return must_round ? round_to_float(cell) : cell;
}

Expr CellReader::look_through(Expr tensor, std::int64_t offset, int depth) {
  Pool& pool = tensor.pool();
  const CellType cell = tensor.type().cell();
  if (tensor.is(Kind::Constant)) return pool.number(tensor.value().at(offset));
  if ((cell != CellType::Float && cell != CellType::Double) || meets_mapped(tensor)) return {};

  if (tensor.is_composite()) return look_into(tensor, offset, depth);

  Position position = position_of(tensor.type(), offset);
  const auto read_at = [&](Expr operand, const Position& where) {
    return read_for(tensor, operand, where, depth);
  };
  switch (tensor.kind()) {
    case Kind::Literal: return stored_in(tensor, read(tensor[offset], 0, depth));
    case Kind::Generate:
      return stored_in(tensor,
                       resolve_peeks(substitute_indices(tensor[0], address_at(pool, position)), depth));
    case Kind::Peek:
      return has_fixed_address(tensor) ? read_at(tensor[0], position_in_operand(tensor, position)) : Expr();
    case Kind::Rename: {
      Position before;
      for (int axis = 0; axis < tensor[0].type().rank(); ++axis) {
        before[tensor[0].type().dimensions()[axis].name] = position.at(tensor.names()[axis]);
      }
      return read_at(tensor[0], before);
    }
    case Kind::Concat: {
      const std::int64_t first_size = tensor[0].type().size_of(tensor.name());
      const bool is_first = position[tensor.name()] < first_size;
      if (!is_first) position[tensor.name()] -= first_size;
      return stored_in(tensor, read_at(tensor[is_first ? 0 : 1], position));
    }
    case Kind::Reduce:
      if (tensor.is(Aggregator::Count)) return {};
      if (tensor[0].type().cell_count() == tensor.type().cell_count()) {
        return read_at(tensor[0], position_of(tensor[0].type(), offset));
      }
      return unroll(tensor, position, depth);
    case Kind::Rounding:
    case Kind::If: return tensor.is_scalar() ? resolve_peeks(tensor, depth) : Expr();
    case Kind::CellCast:
    case Kind::Unary:
    case Kind::Binary:
    case Kind::In:
    case Kind::Map:
    case Kind::Join: return compute(tensor, position, depth);
    default: return {};
  }
}

Expr CellReader::look_into(Expr composite, std::int64_t offset, int depth) {
  // One tree may be a step on the way to a feature. Nobody gains from a whole forest as a formula.
  const bool follows_trees = computes_on_peeks_ && !must_be_exact_;
  if (composite.is(Kind::Forest) && (!follows_trees || forest_of(composite).trees.size() > 1)) return {};
  const Expr defined = definition(composite);
  const auto is_part = [&](Expr node) { return !std::ranges::contains(composite.operands(), node); };
  for (const Expr node : must_be_exact_ ? postorder({&defined, 1}, is_part) : std::vector<Expr>()) {
    if (is_part(node)) wholes_.emplace(node, composite);
  }
  return look_through(defined, offset, depth);
}

bool CellReader::must_be_exact(Expr tensor) const {
  const auto whole = wholes_.find(tensor);
  return whole == wholes_.end() ? must_be_exact_(tensor) : must_be_exact(whole->second);
}

Expr CellReader::compute(Expr tensor, const Position& position, int depth) {
  if (tensor.is_scalar()) return resolve_peeks(tensor, depth);
  const std::size_t cellwise_count = tensor.is(Kind::Binary) || tensor.is(Kind::Join) ? 2 : 1;
  std::vector<Expr> operands(tensor.operands().begin(), tensor.operands().end());
  for (Expr& operand : std::span(operands).first(cellwise_count)) {
    const bool is_number = operand.is_scalar();
    operand = read_for(tensor, operand, position, depth);
    // One vector operation serves all the cells, but a comparison saves a peek for each category.
    if (operand.is(Kind::Peek) && !computes_on_peeks_ && !tensor.is(BinaryOp::Equal)) return {};
    if (is_number) operand = stored_in(tensor, operand);
  }
  const bool is_identity = tensor.is(BinaryOp::Mul) && operands[1].is_number(1);
  return stored_in(tensor, is_identity ? operands[0] : with_operands(tensor, operands));
}

Expr CellReader::unroll(Expr reduction, Position position, int depth) {
  const Type reduced = reduction[0].type().without(reduction.type().names());
  const bool is_extreme = reduction.is(Aggregator::Max) || reduction.is(Aggregator::Min);
  if (!is_extreme && !reduction.is(Aggregator::Sum)) return {};
  std::vector<Expr> terms;
  for (std::int64_t offset = 0; offset < reduced.cell_count(); ++offset) {
    if (cells_.size() + reduced.cell_count() - offset > most_cells_to_unroll_) return {};
    for (const auto& [name, index] : position_of(reduced, offset)) position[name] = index;
    terms.push_back(read_for(reduction, reduction[0], position, depth));
  }
  if (is_extreme) return balanced(reduction.is(Aggregator::Max) ? BinaryOp::Max : BinaryOp::Min, terms);
  return stored_in(reduction, balanced(BinaryOp::Add, terms));
}

Expr CellReader::stored_in(Expr tensor, Expr scalar) const {
  if (tensor.type().cell() != CellType::Float) return scalar;
  // A cast is the model's own, and a comparison decides on the rounded number.
  const bool is_arithmetic =
      !tensor.is(Kind::CellCast) && !(tensor.is(Kind::Binary) && tensor.binary_op() > BinaryOp::Pow);
  const bool may_skip = must_be_exact_ && is_arithmetic && !scalar.is(Kind::Number) && !must_be_exact(tensor);
  return may_skip ? scalar : round_to_float(scalar);
}

Expr CellReader::resolve_peeks(Expr scalar, int depth) {
  const auto descend = [&](Expr node) {
    // An `if` may be a whole tree, so only those who need the features pay for a look inside.
    if (node.is(Kind::If)) return node.is_scalar() && computes_on_peeks_;
    return node.is_scalar() &&
           (node.is(Kind::Unary) || node.is(Kind::Binary) || node.is(Kind::In) || node.is(Kind::Rounding));
  };
  return replace_leaves(scalar, descend, [&](Expr node) {
    return node.is(Kind::Peek) || node.is(Kind::Reduce) || node.is_composite() ? read(node, 0, depth) : node;
  });
}

}  // namespace onnx2expr::ir
