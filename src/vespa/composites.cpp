#include "vespa/composites.hpp"

#include <algorithm>
#include <array>

#include "ir/build.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::vespa {
namespace {

using ir::BinaryOp;
using ir::Expr;
using Tensors = std::span<const Expr>;

Expr sum(Expr tensor, const std::string& dimension) {
  return ir::reduce(tensor, ir::Aggregator::Sum, {dimension});
}

Expr root(Expr value) { return ir::unary(ir::UnaryOp::Sqrt, value); }
Expr length(Expr tensor, const std::string& along) { return root(sum(tensor * tensor, along)); }

Expr l1_normalize(Tensors in, const std::string& along) { return in[0] / sum(in[0], along); }
Expr l2_normalize(Tensors in, const std::string& along) { return in[0] / length(in[0], along); }
Expr euclidean_distance(Tensors in, const std::string& along) { return length(in[0] - in[1], along); }
Expr matmul(Tensors in, const std::string& along) { return sum(in[0] * in[1], along); }
Expr xw_plus_b(Tensors in, const std::string& along) { return matmul(in, along) + in[2]; }

Expr softmax(Tensors in, const std::string& along) {
  return l1_normalize(std::array{ir::unary(ir::UnaryOp::Exp, in[0])}, along);
}

Expr cosine_similarity(Tensors in, const std::string& along) {
  const Expr product = matmul(in, along);
  const Expr first_square = sum(in[0] * in[0], along);
  return product / root(first_square * sum(in[1] * in[1], along));
}

Expr expand(Tensors in, const std::string& along) {
  return ir::fill(in[0].pool(), ir::Type(ir::CellType::Int8, {{along, 1}}), 1) * in[0];
}

constexpr auto kComposites = std::to_array<Composite>({{"cosine_similarity", 2, cosine_similarity},
                                                       {"euclidean_distance", 2, euclidean_distance},
                                                       {"expand", 1, expand},
                                                       {"l1_normalize", 1, l1_normalize},
                                                       {"l2_normalize", 1, l2_normalize},
                                                       {"matmul", 2, matmul},
                                                       {"softmax", 1, softmax},
                                                       {"xw_plus_b", 3, xw_plus_b}});

}  // namespace

const Composite* composite_named(std::string_view name) {
  const auto* const found = std::ranges::find(kComposites, name, &Composite::name);
  return found == kComposites.end() ? nullptr : found;
}

Expr mark_extremes(Expr tensor, ir::Aggregator extreme, const ir::Names& dimensions) {
  return ir::binary(BinaryOp::Equal, tensor, ir::reduce(tensor, extreme, dimensions));
}

Expr range(ir::Pool& pool, const ir::Type& type) {
  Expr total;
  for (const ir::Dimension& dimension : type.dimensions())
    total = total ? total + pool.index(dimension.name) : pool.index(dimension.name);
  return ir::generate(type, total ? total : pool.number(0));
}

Expr diagonal(ir::Pool& pool, const ir::Type& type) {
  const ir::Dimensions& dimensions = type.dimensions();
  Expr all_equal = pool.number(1);
  for (std::size_t axis = 1; axis < dimensions.size(); ++axis) {
    const Expr first = pool.index(dimensions[0].name);
    all_equal = all_equal * ir::binary(BinaryOp::Equal, first, pool.index(dimensions[axis].name));
  }
  return ir::generate(type, all_equal);
}

Expr top(Expr count, Expr tensor) {
  const ir::Type& type = tensor.type();
  if (!count.is_scalar() || type.is_dense() || !type.dense_part().is_scalar())
    fail(ErrorKind::BadExpression,
         "top needs a number and a tensor with only mapped dimensions, not {} and {}",
         to_string(count.type()), to_string(type));
  const Expr is_among = ir::binary(BinaryOp::Less, ir::cell_order(tensor, ir::Aggregator::Max), count);
  return tensor * ir::filter_subspaces(is_among, tensor.pool().subspace({}));
}

Expr unpack_bits(Expr packed, ir::CellType cell, bool is_big_endian) {
  ir::Pool& pool = packed.pool();
  const ir::Type dense = packed.type().dense_part();
  if (dense.is_scalar() || dense.cell() != ir::CellType::Int8 || dense.cell_count() > limits::kCells) {
    fail(ErrorKind::BadExpression, "unpack_bits needs a tensor<int8> with an indexed dimension, not {}",
         to_string(packed.type()));
  }
  if (!packed.type().is_dense())
    return ir::map_subspaces(packed, unpack_bits(pool.subspace(dense), cell, is_big_endian));
  ir::Dimensions dimensions = dense.dimensions();
  dimensions.back().size *= 8;
  const ir::Type type(cell, dimensions);
  ir::Address byte;
  for (const std::string& name : type.names()) byte.emplace_back(name, pool.index(name));
  const Expr position = byte.back().second;
  byte.back().second = position / 8;
  const Expr bit = is_big_endian ? 7 - (position % 8) : position % 8;
  return ir::generate(type, ir::binary(BinaryOp::Bit, ir::peek(packed, byte), bit));
}

}  // namespace onnx2expr::vespa
