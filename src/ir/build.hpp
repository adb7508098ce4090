#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/expr.hpp"

/// Makes nodes by Vespa's type rules (the stricter of its two engines), or throws ErrorKind::BadExpression.
/// Nothing is simplified, except that an operation on numbers gives a number, and one that does nothing
/// (an empty rename, peek or reduce, or a cast to the same cells) gives its operand.
namespace onnx2expr::ir {

Expr unary(UnaryOp op, Expr operand);
Expr binary(BinaryOp op, Expr left, Expr right);
/// Joins one or more operands pairwise, so that the result nests only as deep as the logarithm of their
/// count.
Expr balanced(BinaryOp op, std::span<const Expr> operands);
/// The condition is a scalar, and both branches have one type.
Expr if_else(Expr condition, Expr then_value, Expr else_value);
Expr in(Expr operand, std::span<const Expr> members);

/// `body` is built from `Pool::parameter`. On scalars, the result is the body with them put in.
Expr map(Expr operand, Expr body);
Expr join(Expr left, Expr right, Expr body);
/// Both have the same dimensions. Dense ones are joined.
Expr merge(Expr left, Expr right, Expr body);
/// The operand is mapped, and `body` is dense and built from `Pool::subspace` of the operand's dense part.
Expr map_subspaces(Expr operand, Expr body);
Expr filter_subspaces(Expr operand, Expr body);

/// No dimensions means none, not all.
Expr reduce(Expr operand, Aggregator aggregator, Names dimensions);
/// Simultaneous, as pairs of old and new name.
using Renaming = std::vector<std::pair<std::string, std::string>>;
Expr rename(Expr operand, const Renaming& renaming);
/// Gives each of the operand's dimensions, in their order, a new name.
Expr rename_all(Expr operand, const Names& names);
Expr concat(Expr left, Expr right, const std::string& dimension);
/// A scalar stays as it is.
Expr cell_cast(Expr operand, CellType cell);
Expr cell_order(Expr operand, Aggregator first);

/// `body` is built from `Pool::index`. With a scalar type, the result is the body.
Expr generate(const Type& type, Expr body);
/// A generate that is `value` in every cell.
Expr fill(Pool& pool, const Type& type, double value);
/// With numbers only, the result is a Constant.
Expr literal(const Type& type, std::span<const Expr> cells);
/// The same for a mapped type, with distinct rows that are labelled as in `Tensor::labels`.
Expr literal(Pool& pool, const Type& type, std::span<const Expr> cells, const Names& labels);
/// An index is cut toward zero, and gives zeros if out of range. A peek of a peek becomes one peek.
using Address = std::vector<std::pair<std::string, Expr>>;
Expr peek(Expr tensor, Address address);
Address address_of(const Names& dimensions, std::span<const Expr> indices);

/// With no dimensions to sum, the result is the product.
Expr contraction(Expr left, Expr right, Names summed);
/// The dimensions of a contraction's products.
Type terms_type(Expr contraction);
/// The source is closed, and has the cells of `type`. Each index reads no tensor and no feature, and its
/// values are whole numbers in range. If all are numbers, the result is a generate of that one cell.
Expr view(const Type& type, Expr source, std::span<const Expr> indices);
/// Whether an index may stand in a view, given that its values are in range.
bool is_formula(Expr index);
/// The Index of each dimension.
std::vector<Expr> indices_of(Pool& pool, const Type& type);
Expr extreme(Expr operand, Aggregator aggregator, Names dimensions);
Expr softmax(Expr operand, Names dimensions);
Expr compound(CompoundOp op, Expr operand);
/// The table is dense. The indices are whole and not negative, and share no dimension with it.
Expr gather(Expr table, Expr indices, const std::string& dimension);
/// `keys` has a 1 in each cell, and the table's one mapped dimension. If it has a second, it has one key for
/// each label of that, and the first disappears. The fallback has the table's indexed dimensions.
Expr lookup(Expr keys, Expr table, Expr fallback);

/// The same operation on other operands.
Expr with_operands(Expr original, std::span<const Expr> operands);

inline Expr operator-(Expr operand) { return unary(UnaryOp::Neg, operand); }

/// An Expr, or a number to put in the other operand's pool.
Expr binary(BinaryOp op, Expr left, double right);
Expr binary(BinaryOp op, double left, Expr right);

inline Expr operator+(Expr left, Expr right) { return binary(BinaryOp::Add, left, right); }
inline Expr operator-(Expr left, Expr right) { return binary(BinaryOp::Sub, left, right); }
inline Expr operator*(Expr left, Expr right) { return binary(BinaryOp::Mul, left, right); }
inline Expr operator/(Expr left, Expr right) { return binary(BinaryOp::Div, left, right); }
inline Expr operator%(Expr left, Expr right) { return binary(BinaryOp::Fmod, left, right); }
inline Expr operator+(Expr left, double right) { return binary(BinaryOp::Add, left, right); }
inline Expr operator-(Expr left, double right) { return binary(BinaryOp::Sub, left, right); }
inline Expr operator*(Expr left, double right) { return binary(BinaryOp::Mul, left, right); }
inline Expr operator/(Expr left, double right) { return binary(BinaryOp::Div, left, right); }
inline Expr operator%(Expr left, double right) { return binary(BinaryOp::Fmod, left, right); }
inline Expr operator+(double left, Expr right) { return binary(BinaryOp::Add, left, right); }
inline Expr operator-(double left, Expr right) { return binary(BinaryOp::Sub, left, right); }
inline Expr operator*(double left, Expr right) { return binary(BinaryOp::Mul, left, right); }
inline Expr operator/(double left, Expr right) { return binary(BinaryOp::Div, left, right); }

}  // namespace onnx2expr::ir
