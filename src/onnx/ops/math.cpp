#include <limits>
#include <numbers>
#include <utility>

#include "onnx/builder/logarithms.hpp"
#include "onnx/builder/numerals.hpp"
#include "onnx/builder/selections.hpp"
#include "onnx/ops/family.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::ops {
namespace {

using ir::UnaryOp;

/// The first two inputs. Before opset 7, an attribute says where the second one lines up with the first.
std::pair<Value, Value> broadcast_operands(const Context& op) {
  const Value left = op.input(0);
  const Value right = op.input(1);
  if (!op.flag("broadcast") || !op.has("axis") || right.size() == 1) {
    const Values both = with_common_lengths({left, right});
    return {both[0], both[1]};
  }
  return {left, unsqueeze(right, axes_between(right.rank(), left.rank() - left.axis(op.integer("axis"))))};
}

template <UnaryOp kOp>
Value built_in(Context& op) {
  return apply(kOp, op.input(0));
}

template <Value (*kFunction)(const Value&)>
Value unary(Context& op) {
  return kFunction(op.input(0));
}

template <Expr (*kBody)(Expr)>
Value lambda(Context& op) {
  return map(op.input(0), kBody);
}

template <Value (*kFunction)(const Operand&, const Operand&)>
Value binary(Context& op) {
  const auto [left, right] = broadcast_operands(op);
  return kFunction(left, right);
}

template <Value (*kFunction)(const Operand&, const Operand&)>
Value variadic(Context& op) {
  const Values operands = with_common_lengths(op.inputs());
  Value result = operands[0];
  for (const Value& next : std::span(operands).subspan(1)) result = kFunction(result, next);
  return result;
}

/// LightGBM's converter multiplies the probabilities by 1, after which they are still those of its classes.
Value multiply(Context& op) {
  const auto [left, right] = broadcast_operands(op);
  const Value product = left * right;
  const Value& other = left.uniform() == 1.0 ? right : left;
  const bool is_same = (left.uniform() == 1.0 || right.uniform() == 1.0) && other.shape() == product.shape();
  return is_same ? product.with_labels(other.labels()) : product;
}

Value where(Context& op) {
  const Values operands = with_common_lengths(op.inputs());
  return select(operands[0], operands[1], operands[2]);
}

/// Below this, asinh and atanh are the first two terms of their series, which a logarithm near 1 would lose.
constexpr double kNearZero = 0x1p-13;
/// Above this, the 1 under the root is lost anyway, and the square may overflow.
constexpr double kFarFromZero = 0x1p28;

Expr asinh(Expr x) {
  const Expr size = abs(x);
  const Expr far =
      choose(less(size, kFarFromZero), log(size + sqrt((x * x) + 1)), log(size) + std::numbers::ln2);
  return choose(less(size, kNearZero), x - (x * x * x / 6), choose(less(x, 0), -1, 1) * far);
}

Expr acosh(Expr x) {
  return choose(less(abs(x), kFarFromZero), log(x + (sqrt(x - 1) * sqrt(x + 1))), log(x) + std::numbers::ln2);
}

Expr atanh(Expr x) {
  return choose(less(abs(x), kNearZero), x + (x * x * x / 3), log((1 + x) / (1 - x)) * 0.5);
}

Value sign(Context& op) {
  const Value x = op.input(0);
  const auto body = [](Expr a) { return choose(greater(a, 0), 1, choose(less(a, 0), -1, a)); };
  return map(x, x.type(), body, {-1, 1, x.range().maybe_nan});
}

Value is_inf(Context& op) {
  const bool positive = op.flag("detect_positive");
  const bool negative = op.flag("detect_negative");
  const Value x = op.input(0);
  if (positive == negative)
    return positive ? equal(abs(x), kInfinity) : op.build().full(ElementType::Bool, x.shape(), 0);
  return equal(x, positive ? kInfinity : -kInfinity);
}

Value remainder(Context& op) {
  const auto [left, right] = broadcast_operands(op);
  return op.flag("fmod") ? fmod(left, right) : mod(left, right);
}

double largest_finite(ElementType type) {
  switch (type) {
    case ElementType::Float16: return 65504;
    case ElementType::BFloat16: return 0x1.fep127;
    case ElementType::Float: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

/// An omitted bound is the type's last finite number.
Value clip_to_bounds(Context& op) {
  using Bound = Value (*)(const Operand&, const Operand&);
  const Value x = op.input(0);
  const auto bounded = [&](const Value& value, Bound bound, const char* name, int position, double sign) {
    if (op.has(name)) return bound(value, op.number(name));
    if (op.has_input(position)) return bound(value, reshape(op.input(position), {}));
    const bool reaches_infinity = (sign < 0 ? -x.range().low : x.range().high) == kInfinity;
    return reaches_infinity ? bound(value, sign * largest_finite(x.type())) : value;
  };
  return bounded(bounded(x, maximum, "min", 1, -1), minimum, "max", 2, 1);
}

template <Value (*kFunction)(const Value&, const Value&)>
Value logical(Context& op) {
  const auto [left, right] = broadcast_operands(op);
  return kFunction(left, right);
}

Value cast_to(Context& op) {
  if (op.opset() >= 6) return cast(op.input(0), load::element_type_numbered(op.integer("to")));
  // The first version names its type, in capitals.
  const std::optional<ElementType> type = load::element_type_named(lower_case(op.string("to")));
  if (!type) invalid("attribute 'to' must name an element type, but is '{}'", op.string("to"));
  return cast(op.input(0), *type);
}

}  // namespace

void register_math(Registry& registry) {
  registry.add("Abs", unary<abs>);
  registry.add("Acos", built_in<UnaryOp::Acos>);
  registry.add("Acosh", lambda<acosh>);
  registry.add("Asin", built_in<UnaryOp::Asin>);
  registry.add("Asinh", lambda<asinh>);
  registry.add("Atan", built_in<UnaryOp::Atan>);
  registry.add("Atanh", lambda<atanh>);
  registry.add("Ceil", unary<ceil>);
  registry.add("Cos", built_in<UnaryOp::Cos>);
  registry.add("Cosh", built_in<UnaryOp::Cosh>);
  registry.add("Erf", built_in<UnaryOp::Erf>);
  registry.add("Exp", built_in<UnaryOp::Exp>);
  registry.add("Expm1", unary<expm1>);
  registry.add("Floor", unary<floor>);
  registry.add("Log", built_in<UnaryOp::Log>);
  registry.add("Log1p", unary<log1p>);
  registry.add("Neg", [](Context& op) { return -op.input(0); });
  registry.add("Reciprocal", [](Context& op) { return 1 / op.input(0); });
  registry.add("Round", unary<round>);
  registry.add("Sign", sign);
  registry.add("Sin", built_in<UnaryOp::Sin>);
  registry.add("Sinh", built_in<UnaryOp::Sinh>);
  registry.add("Sqrt", built_in<UnaryOp::Sqrt>);
  registry.add("Tan", built_in<UnaryOp::Tan>);
  registry.add("Tanh", built_in<UnaryOp::Tanh>);

  registry.add("Add", binary<(operator+)>);
  registry.add("Sub", binary<(operator-)>);
  registry.add("Mul", multiply);
  registry.add("Div", binary<(operator/)>, "An integer divided by 0 gives 0");
  registry.add("Mod", remainder, "An integer modulo 0 gives 0");
  registry.add("Pow", binary<pow>);
  registry.add("Max", variadic<maximum>);
  registry.add("Min", variadic<minimum>);
  registry.add("Sum", variadic<(operator+)>);
  registry.add("Mean", [](Context& op) { return variadic<(operator+)>(op) / op.input_count(); });
  registry.add("Clip", clip_to_bounds);

  registry.add("Equal", logical<equal_text>, "Compares strings too");
  registry.add("Greater", binary<(operator>)>);
  registry.add("GreaterOrEqual", binary<(operator>=)>);
  registry.add("Less", binary<(operator<)>);
  registry.add("LessOrEqual", binary<(operator<=)>);
  registry.add("IsInf", is_inf);
  registry.add("IsNaN", unary<is_nan>);
  registry.add("And", logical<logical_and>);
  registry.add("Or", logical<logical_or>);
  registry.add("Xor", binary<not_equal>);
  registry.add("Not", unary<logical_not>);
  registry.add("Where", where);

  registry.add("Cast", cast_to,
               "The text of an integer can be looked up or compared. No other cast is between strings and "
               "numbers, nor to or from the 2- to 8-bit types other than int8 and uint8");
  registry.add("CastLike", [](Context& op) { return cast(op.input(0), op.input(1).type()); }, "As Cast");
}

}  // namespace onnx2expr::ops
