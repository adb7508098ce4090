#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "ir/expr.hpp"

namespace onnx2expr::vespa {

/// How Vespa's Java evaluator holds a value. It holds even a scalar feature as a tensor, and some of its
/// operations depend on that.
struct JavaValue {
  /// What its optimizer for trees makes of the text.
  enum class Form : std::uint8_t { Other, Reference, AtLeast, Split, Tree, HasTree };

  /// 1 or 0, or a condition that gives one of them.
  ir::Expr is_tensor;
  /// The same for a right operand, where the result of a function never counts as a tensor.
  ir::Expr shows_tensor;
  /// It may be a number that arithmetic overwrites in place.
  bool is_mutable = false;
  /// The functions whose remembered result is that very number.
  std::vector<std::string> functions;
  Form form = Form::Other;
};

/// Whether one side is mapped and the other dense, and they have both a shared dimension and one each of
/// their own. If the dense side has fewer cells, that evaluator then sees only its last one.
bool java_joins_wrongly(const ir::Type& left, const ir::Type& right);

/// Follows that evaluator through a user's global phase, as the parser reads it. It gives `max` and `min`
/// their value there, and throws ErrorKind::BadExpression where the evaluator would not compute what the text
/// says. Each step leaves its result in `last`.
class JavaReading {
 public:
  using Held = const JavaValue*;

  explicit JavaReading(ir::Pool& pool);

  void number() { last = number_; }
  void tensor() { last = tensor_; }
  void feature() { last = feature_; }
  /// `body` is what the function's text gave.
  void call(const std::string& function, Held body);

  void parentheses();
  void cellwise();
  void logical_not();
  void membership();
  /// Only checks the pair, and leaves `last` alone.
  void join(ir::Expr left, ir::Expr right) const;
  void operation(ir::BinaryOp op, ir::Expr left, Held held_left, ir::Expr right, Held held_right);
  /// Returns the value of `op(left, right)`.
  ir::Expr function(ir::BinaryOp op, ir::Expr left, Held held_left, ir::Expr right, Held held_right);
  void choice(ir::Expr condition, Held held_then, Held held_else, bool is_tree = false);

  Held last = nullptr;
  /// The text that is being read never runs.
  bool is_dead = false;

 private:
  struct Use {
    int reads = 0;
    bool is_overwritten = false;
  };

  void keep(JavaValue value) { last = &values_.emplace_back(std::move(value)); }
  void overwrite(Held value);
  void require_intact(const std::string& function) const;
  void require_order(ir::BinaryOp op, Held left, Held right) const;

  std::deque<JavaValue> values_;
  Held number_ = nullptr;
  Held tensor_ = nullptr;
  Held feature_ = nullptr;
  std::map<std::string, Use> uses_;
};

}  // namespace onnx2expr::vespa
