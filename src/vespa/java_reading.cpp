#include "vespa/java_reading.hpp"

#include <algorithm>
#include <array>

#include "ir/build.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::vespa {
namespace {

using ir::BinaryOp;
using ir::Expr;
using enum ir::BinaryOp;
using Form = JavaValue::Form;

constexpr std::string_view kAdvice = "List it in match-features, so that the content nodes compute it";

Expr pick(Expr condition, Expr then_value, Expr else_value) {
  if (condition.is(ir::Kind::Number)) return condition.is_number(0) ? else_value : then_value;
  return then_value == else_value ? then_value : ir::if_else(condition, then_value, else_value);
}

Expr either(Expr first, Expr second) { return pick(first, first.pool().number(1), second); }

JavaValue computed(Expr is_tensor) { return {is_tensor, is_tensor, !is_tensor.is_number(1)}; }

bool has_tree(const JavaValue& value) { return value.form == Form::Tree || value.form == Form::HasTree; }

Form form_of(BinaryOp op, const JavaValue& left, const JavaValue& right, Expr right_value) {
  if (has_tree(left) || has_tree(right)) return Form::HasTree;
  if (left.form != Form::Reference || !(right_value.is(ir::Kind::Number) || right_value.is(ir::Kind::String)))
    return Form::Other;
  if (op == GreaterEqual) return Form::AtLeast;
  return op == Less || op == Equal ? Form::Split : Form::Other;
}

}  // namespace

bool java_joins_wrongly(const ir::Type& left, const ir::Type& right) {
  if (left.is_dense() == right.is_dense()) return false;
  const ir::Type& dense = left.is_dense() ? left : right;
  const int own = dense.without((left.is_dense() ? right : left).names()).rank();
  return own > 0 && own < dense.rank();
}

JavaReading::JavaReading(ir::Pool& pool) {
  const Expr no = pool.number(0);
  const Expr yes = pool.number(1);
  last = number_ = &values_.emplace_back(no, no);
  tensor_ = &values_.emplace_back(yes, yes);
  feature_ = &values_.emplace_back(JavaValue{.is_tensor = yes, .shows_tensor = yes, .form = Form::Reference});
}

void JavaReading::call(const std::string& function, Held body) {
  if (!is_dead && has_tree(*body)) {
    fail(ErrorKind::BadExpression,
         "in a global phase, Vespa's Java evaluator runs the `if` of function '{}' on the wrong variables. "
         "Put "
         "that `if` in parentheses. Or: {}",
         function, kAdvice);
  }
  uses_[function].reads += is_dead ? 0 : 1;
  require_intact(function);
  JavaValue value = *body;
  value.shows_tensor = number_->shows_tensor;
  value.form = Form::Reference;
  if (value.is_mutable) value.functions.push_back(function);
  keep(std::move(value));
}

void JavaReading::overwrite(Held value) {
  if (is_dead) return;
  for (const std::string& function : value->functions) {
    uses_.at(function).is_overwritten = true;
    require_intact(function);
  }
}

void JavaReading::require_intact(const std::string& function) const {
  const Use& use = uses_.at(function);
  if (use.reads < 2 || !use.is_overwritten) return;
  fail(ErrorKind::BadExpression,
       "in a global phase, Vespa's Java evaluator overwrites the result of function '{}' as it computes with "
       "it, "
       "so its other readers get another number. {}",
       function, kAdvice);
}

void JavaReading::require_order(BinaryOp op, Held left, Held right) const {
  if (is_dead || left->is_tensor.is_number(1) || right->shows_tensor.is_number(0)) return;
  fail(ErrorKind::BadExpression,
       "in a global phase, Vespa's Java evaluator swaps the sides of `{}` if only the right one is a "
       "feature's "
       "value. Make the right side a function of its own",
       ir::spelling(op));
}

void JavaReading::join(Expr left, Expr right) const {
  if (is_dead || !java_joins_wrongly(left.type(), right.type())) return;
  fail(ErrorKind::BadExpression,
       "in a global phase, Vespa's Java evaluator loses cells as it joins a {} with a {}. Make that a "
       "function "
       "of its own. {}",
       to_string(left.type()), to_string(right.type()), kAdvice);
}

void JavaReading::parentheses() {
  if (last->form == Form::Other || last->form == Form::AtLeast) return;
  JavaValue value = *last;
  value.form = Form::Other;
  keep(std::move(value));
}

void JavaReading::cellwise() {
  overwrite(last);
  keep(computed(last->is_tensor));
}

void JavaReading::logical_not() {
  keep({.is_tensor = last->is_tensor,
        .shows_tensor = last->is_tensor,
        .form = last->form == Form::AtLeast ? Form::Split : Form::Other});
}

void JavaReading::membership() {
  keep({.is_tensor = last->shows_tensor,
        .shows_tensor = last->shows_tensor,
        .form = last->form == Form::Reference ? Form::Split : Form::Other});
}

void JavaReading::operation(BinaryOp op, Expr left, Held held_left, Expr right, Held held_right) {
  join(left, right);
  const bool divides = op == Div || op == Fmod;
  const bool is_arithmetic = divides || op == Add || op == Sub || op == Mul;
  const bool is_ordered = std::ranges::contains(std::array{Less, LessEqual, Greater, GreaterEqual, Pow}, op);
  // A truth value has arithmetic of its own.
  if (is_ordered || (left.is_truth() && !left.is(ir::Kind::Number) && (divides || op == Sub)))
    require_order(op, held_left, held_right);
  if (divides || (is_arithmetic && !held_right->shows_tensor.is_number(1))) overwrite(held_left);
  JavaValue value =
      computed(divides ? held_left->is_tensor : either(held_left->is_tensor, held_right->shows_tensor));
  value.is_mutable = value.is_mutable && (is_arithmetic || op == Pow);
  value.form = form_of(op, *held_left, *held_right, right);
  keep(std::move(value));
}

Expr JavaReading::function(BinaryOp op, Expr left, Held held_left, Expr right, Held held_right) {
  join(left, right);
  const bool is_extreme = op == Max || op == Min;
  if (!is_extreme && left.is_truth() && !left.is(ir::Kind::Number)) require_order(op, held_left, held_right);
  if (!is_extreme || !held_right->shows_tensor.is_number(1)) overwrite(held_left);
  keep(computed(is_extreme ? either(held_left->is_tensor, held_right->shows_tensor) : held_left->is_tensor));
  const Expr plain = ir::binary(op, left, right);
  if (!is_extreme) return plain;

  // Where one side is NaN, C++ gives the left one. A tensor on the left gives the right one, and two numbers
  // NaN.
  const Expr of_tensor = ir::binary(op, right, left);
  if (!left.is_scalar()) return of_tensor;
  const Expr of_numbers =
      right.is_scalar() ? pick(ir::unary(ir::UnaryOp::IsNan, right), right, plain) : plain;
  return pick(held_left->is_tensor, of_tensor, pick(held_right->shows_tensor, plain, of_numbers));
}

void JavaReading::choice(Expr condition, Held held_then, Held held_else, bool is_tree) {
  if (condition.is(ir::Kind::Number)) held_then = held_else = condition.is_number(0) ? held_else : held_then;
  JavaValue value{pick(condition, held_then->is_tensor, held_else->is_tensor),
                  pick(condition, held_then->shows_tensor, held_else->shows_tensor),
                  is_tree || held_then->is_mutable || held_else->is_mutable, held_then->functions,
                  is_tree ? Form::Tree : Form::Other};
  for (const std::string& function : held_else->functions) {
    if (!std::ranges::contains(value.functions, function)) value.functions.push_back(function);
  }
  keep(std::move(value));
}

}  // namespace onnx2expr::vespa
