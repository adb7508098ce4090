#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <typeinfo>
#include <vector>

#include "ir/operators.hpp"
#include "ir/type.hpp"
#include "onnx2expr/tensor.hpp"

namespace onnx2expr::ir {

/// What a node is, with its operands and the accessors that apply to it.
enum class Kind : std::uint8_t {
  Number,     ///< number()
  String,     ///< name() is the text, number() its hash
  Feature,    ///< name(), such as "attribute(x)"; a value that Vespa supplies
  Constant,   ///< value(): a tensor whose cells are known. A mapped one has a leading axis of labelled rows
  Index,      ///< name(): the position along a dimension of an enclosing Generate
  Parameter,  ///< number() is 0 or 1: an argument of the nearest lambda; or it is `Pool::subspace`
  Unary,      ///< [operand], unary_op(); cellwise
  Binary,     ///< [left, right], binary_op(); cellwise. A number is first rounded to a float tensor's cells
  If,         ///< [condition, then, else]; selects a whole value
  In,         ///< [operand, members...]; cellwise, and each member is a Number or a String
  Map,        ///< [operand, body]; the body is scalar, and sees only Parameter 0
  Join,       ///< [left, right, body]; the body sees Parameters 0 and 1
  Merge,  ///< [left, right, body], mapped alike; the body joins the rows that both have, and the rest stay
  Subspaces,  ///< [operand, body], mapped; the body makes each new row from `Pool::subspace`
  Filter,     ///< [operand, body], mapped; keeps the rows for which the cells of such a body do not sum to 0
  Reduce,     ///< [operand], aggregator(), names(): the reduced dimensions, sorted
  Rename,     ///< [operand], names(): the new name of each of the operand's dimensions, in their order
  Concat,     ///< [left, right], name()
  CellCast,   ///< [operand]
  CellOrder,  ///< [operand], aggregator() is Max or Min
  Generate,   ///< [body]; the body is scalar, and sees an Index for each dimension of type()
  Literal,    ///< [one scalar for each cell, row-major]. A mapped one has the labels of its rows as names()
  Peek,       ///< [tensor, one scalar for each of names()], names() sorted; a partial address slices.
              ///< Past the end it gives zeros. No computed index may be negative.
              ///< Along a mapped dimension, a String is a label, and any other index the label of its integer
  Rounding,   ///< [scalar]: the nearest float, ties to even
  // The composite nodes. Vespa has no word for them, and ir/definition.hpp says what each means.
  Contraction,  ///< [left, right], names(): the sum of their products over these dimensions, sorted
  View,      ///< [source, one index for each of its dimensions]; formulas in the Index of each dimension of
             ///< type()
  Extreme,   ///< [operand], aggregator() is Max or Min, names(); a NaN cell gives NaN
  Softmax,   ///< [operand], names(): over all of these dimensions together, sorted
  Compound,  ///< [operand], compound_op(); cellwise
  Gather,    ///< [table, indices], name(): the table's slices along that dimension, or zeros past its end
  Lookup,    ///< [keys, table, fallback], names(): for each key, the table's row or else the fallback
  Forest,    ///< [one scalar for each feature of forest_of(node)]: the sum of its trees
};

constexpr bool has_lambda(Kind kind) { return kind >= Kind::Map && kind <= Kind::Filter; }

/// The earliest time at which a value can be computed.
enum class When : std::uint8_t { Compiling, Query, Document };

class Pool;
struct Node;

/// A handle to an immutable node of a DAG. Equal expressions in one pool are the same node.
class Expr {
 public:
  Expr() = default;
  explicit Expr(const Node* node) : node_(node) {}

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Expr&) const = default;

  Pool& pool() const;
  /// Dense from 0, and larger than every operand's: sorting by id is a topological order.
  std::uint32_t id() const;
  Kind kind() const;
  const Type& type() const;
  std::span<const Expr> operands() const;
  Expr operator[](std::size_t operand) const { return operands()[operand]; }

  double number() const;
  const std::string& name() const { return names().front(); }
  const Names& names() const;
  const Tensor& value() const;
  UnaryOp unary_op() const;
  BinaryOp binary_op() const;
  CompoundOp compound_op() const;
  Aggregator aggregator() const;

  bool is(Kind kind) const { return this->kind() == kind; }
  bool is(UnaryOp op) const { return is(Kind::Unary) && unary_op() == op; }
  bool is(BinaryOp op) const { return is(Kind::Binary) && binary_op() == op; }
  bool is(CompoundOp op) const { return is(Kind::Compound) && compound_op() == op; }
  bool is(Aggregator op) const { return is(Kind::Reduce) && aggregator() == op; }
  bool is_number(double value) const { return is(Kind::Number) && number() == value; }
  bool is_scalar() const { return type().is_scalar(); }
  /// A Number or a String, whose value is `number()`.
  bool is_known() const { return is(Kind::Number) || is(Kind::String); }
  bool is_composite() const { return kind() >= Kind::Contraction; }
  /// Its last operand is a body, which sees nothing but its parameters.
  bool ends_in_lambda() const { return has_lambda(kind()); }
  /// A Generate with one number in every cell.
  bool is_fill() const { return is(Kind::Generate) && (*this)[0].is(Kind::Number); }
  /// A test, whose cells are all 0 or 1.
  bool is_truth() const {
    if (is(Kind::Unary)) return gives_truth(unary_op());
    return is(Kind::Binary) ? gives_truth(binary_op()) : is(Kind::In);
  }
  /// A Unary or a Binary that is written as a symbol.
  bool is_operator() const {
    if (is(Kind::Unary)) return is_symbol(unary_op());
    return is(Kind::Binary) && is_symbol(binary_op());
  }

  /// The Index names that no Generate or View inside this expression binds, sorted.
  const Names& free_indices() const;
  bool uses_parameter() const;
  /// Needs nothing from a surrounding Generate or lambda, so it can be a function of its own.
  bool is_closed() const { return free_indices().empty() && !uses_parameter(); }
  /// Whether it is, or reads, a value with a mapped dimension.
  bool uses_mapped() const;
  /// Whether it is, or reads, a node of this kind or a later one.
  bool has_kind_from(Kind first) const;
  /// Reads any Feature.
  bool uses_features() const;
  /// Reads a Feature that may differ between the documents of one query.
  bool uses_document() const;
  When when_known() const {
    if (uses_document()) return When::Document;
    return uses_features() ? When::Query : When::Compiling;
  }

 private:
  const Node* node_ = nullptr;
};

/// For ir/ alone: everything else goes through Expr.
struct Node {
  Pool* pool = nullptr;
  const Type* type = nullptr;
  const Names* names = nullptr;
  const Names* free_indices = nullptr;
  const Tensor* value = nullptr;
  const Expr* operands = nullptr;
  double number = 0;
  std::uint32_t operand_count = 0;
  std::uint32_t id = 0;
  Kind kind = Kind::Number;
  /// The last in the order of Kind, of this node and all that it reads.
  Kind latest_kind = Kind::Number;
  std::uint8_t op = 0;
  bool uses_parameter = false;
  bool uses_features = false;
  bool uses_document = false;
  bool uses_mapped = false;
};

/// Owns nodes, and makes the leaves; ir/build.hpp makes the rest. Not for several threads at once.
class Pool {
 public:
  Pool();
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  Expr number(double value);
  Expr string(const std::string& text);
  /// `query(..)` and `constant(..)` are the same for all documents of a query.
  Expr feature(const std::string& name, const Type& type);
  /// For a caller who knows what the feature reads. The first answer for a name and a type stays.
  Expr feature(const std::string& name, const Type& type, bool uses_document);
  /// Converts the cells to the type's; a scalar type gives a Number. Equal constants are one node.
  Expr constant(const Type& type, const Tensor& cells);
  Expr index(const std::string& dimension);
  Expr parameter(int position);
  /// The one row that the body of a Subspaces or a Filter sees. Its type is dense.
  Expr subspace(const Type& type);
  static constexpr int kSubspaceParameter = 2;

  /// One more than the largest id.
  std::uint32_t size() const;

  /// The one object of this type that lives as long as the pool. An analysis keeps its answers there.
  template <class Memo>
  Memo& memo() {
    std::shared_ptr<void>& slot = memo_slot(typeid(Memo));
    if (!slot) slot = std::make_shared<Memo>();
    return *static_cast<Memo*>(slot.get());
  }

  /// For ir/ alone: the one node with these fields, which the caller has checked.
  Expr make(Kind kind, std::uint8_t op, const Type& type, std::span<const Expr> operands,
            const Names& names = {}, double number = 0);

 private:
  std::shared_ptr<void>& memo_slot(const std::type_info& type);

  struct Storage;
  std::unique_ptr<Storage> storage_;
};

inline Pool& Expr::pool() const { return *node_->pool; }
inline std::uint32_t Expr::id() const { return node_->id; }
inline Kind Expr::kind() const { return node_->kind; }
inline const Type& Expr::type() const { return *node_->type; }
inline std::span<const Expr> Expr::operands() const { return {node_->operands, node_->operand_count}; }
inline double Expr::number() const { return node_->number; }
inline const Names& Expr::names() const { return *node_->names; }
inline const Tensor& Expr::value() const { return *node_->value; }
inline UnaryOp Expr::unary_op() const { return static_cast<UnaryOp>(node_->op); }
inline BinaryOp Expr::binary_op() const { return static_cast<BinaryOp>(node_->op); }
inline CompoundOp Expr::compound_op() const { return static_cast<CompoundOp>(node_->op); }
inline Aggregator Expr::aggregator() const { return static_cast<Aggregator>(node_->op); }
inline const Names& Expr::free_indices() const { return *node_->free_indices; }
inline bool Expr::uses_parameter() const { return node_->uses_parameter; }
inline bool Expr::has_kind_from(Kind first) const { return node_->latest_kind >= first; }
inline bool Expr::uses_mapped() const { return node_->uses_mapped; }
inline bool Expr::uses_features() const { return node_->uses_features; }
inline bool Expr::uses_document() const { return node_->uses_document; }

}  // namespace onnx2expr::ir

/// By id, never by address, so that iteration order is the same on every run.
template <>
struct std::hash<onnx2expr::ir::Expr> {
  std::size_t operator()(onnx2expr::ir::Expr expression) const noexcept { return expression.id(); }
};
