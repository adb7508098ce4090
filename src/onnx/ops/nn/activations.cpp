#include "onnx/ops/nn/activations.hpp"

#include "onnx/ops/family.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::ops {
namespace {

/// One of the two terms is always zero, so the sum is exact.
Value leaky_relu(const Value& x, const Operand& slope) { return relu(x) + minimum(x, 0) * slope; }

Value elu(const Value& x, double alpha) {
  if (alpha == 1) return apply(ir::UnaryOp::Elu, x);
  return relu(x) + apply(ir::UnaryOp::Elu, minimum(x, 0)) * alpha;
}

Value celu(const Value& x, double alpha) {
  return map(x, [&](Expr v) { return choose(greater(v, 0), v, (exp(v / alpha) - 1) * alpha); });
}

/// In the tails, exp overflows or vanishes beside 1. The result's relative error is below 1e-8 everywhere.
Value softplus(const Value& x) {
  return map(x,
             [](Expr v) { return choose(greater(v, 36), v, choose(less(v, -18), exp(v), log(exp(v) + 1))); });
}

Value gelu(const Value& x) { return compound(ir::CompoundOp::Gelu, x); }
Value gelu_by_tanh(const Value& x) { return compound(ir::CompoundOp::GeluByTanh, x); }

Value hard_sigmoid(const Value& x, double alpha, double beta) { return clip(x * alpha + beta, 0, 1); }

constexpr std::array kActivations{
    Activation{"Relu", [](const Value& x, double, double) { return relu(x); }},
    Activation{"Sigmoid", [](const Value& x, double, double) { return sigmoid(x); }},
    Activation{"Tanh", [](const Value& x, double, double) { return tanh(x); }},
    Activation{"Softplus", [](const Value& x, double, double) { return softplus(x); }},
    Activation{"Softsign", [](const Value& x, double, double) { return x / (abs(x) + 1); }},
    Activation{"Elu", [](const Value& x, double alpha, double) { return elu(x, alpha); }, {"alpha"}, {1}},
    Activation{"Celu", [](const Value& x, double alpha, double) { return celu(x, alpha); }, {"alpha"}, {1}},
    Activation{"Selu",
               [](const Value& x, double alpha, double gamma) { return elu(x, alpha) * gamma; },
               {"alpha", "gamma"},
               {1.67326319F, 1.05070102F}},
    Activation{"LeakyRelu",
               [](const Value& x, double alpha, double) { return leaky_relu(x, alpha); },
               {"alpha"},
               {0.01F}},
    Activation{"ThresholdedRelu",
               [](const Value& x, double alpha, double) { return select(x > alpha, x, 0); },
               {"alpha"},
               {1}},
    Activation{"HardSigmoid", hard_sigmoid, {"alpha", "beta"}, {0.2F, 0.5}},
    Activation{"Affine",
               [](const Value& x, double alpha, double beta) { return x * alpha + beta; },
               {"alpha", "beta"},
               {1, 0}},
    Activation{"ScaledTanh",
               [](const Value& x, double alpha, double beta) { return tanh(x * beta) * alpha; },
               {"alpha", "beta"},
               {1, 1}},
    Activation{"Clip",
               [](const Value& x, double low, double high) { return clip(x, low, high); },
               {"min", "max"},
               {-kInfinity, kInfinity}},
};

Value lower_named_activation(Context& op) {
  return activation_named(op.node().op_type).with_attributes(op)(op.input(0));
}

Value lower_prelu(Context& op) {
  const Value x = op.input(0);
  Value slope = op.input(1);
  // Before broadcasting was defined, a vector held one slope for each channel.
  if (op.opset() < 7 && slope.rank() == 1 && x.rank() > 2) slope = along(slope, 1, x.rank());
  return slope.range().is_finite() ? leaky_relu(x, slope) : select(x < 0, x * slope, x);
}

Value lower_gelu(Context& op) {
  const bool by_tanh = op.choice("approximate", {"none", "tanh"}) == "tanh";
  return by_tanh ? gelu_by_tanh(op.input(0)) : gelu(op.input(0));
}

Value swish(const Value& x, double alpha) { return x * sigmoid(alpha == 1 ? x : x * alpha); }

Value gated(const Context& op, const Value& gate) {
  return gate * expect_shape(op.input(1), "B", gate.shape());
}

Value lower_shrink(Context& op) {
  const Value x = op.input(0);
  const double bound = op.number("lambd");
  const double bias = op.number("bias");
  const Value shrunk = map(x, is_floating(x.type()) ? x.type() : ElementType::Double, [&](Expr v) {
    return choose(less(v, -bound), v + bias, choose(greater(v, bound), v - bias, 0));
  });
  return is_floating(x.type()) ? shrunk : cast(shrunk, x.type());
}

template <Value (*kFunction)(const Value&, const Integers&)>
Value lower_softmax(Context& op) {
  return kFunction(op.input(0), softmax_axes(op.input(0), op.integer("axis"), op.opset()));
}

Value lower_hardmax(Context& op) {
  Value x = op.input(0);
  const int axis = x.axis(op.integer("axis"));
  if (x.empty()) return x;
  const Value rows = op.opset() < 13 ? flatten(x, axis) : x;
  const int row_axis = op.opset() < 13 ? 1 : axis;
  const Value positions = along(op.build().iota(rows.size(row_axis)), row_axis, rows.rank());
  const Value is_first_largest = equal(positions, unsqueeze(argmax(rows, row_axis), {row_axis}));
  return reshape(cast(is_first_largest, x.type()), x.shape());
}

Values lower_dropout(Context& op) {
  const Value x = op.input(0);
  const bool is_training = op.has_input(2) && op.input_number(2) != 0;
  if (is_training && (!op.has_input(1) || op.input_number(1) != 0)) {
    unsupported("in training mode it drops cells at random. Export the model in evaluation mode");
  }
  if (!op.flag("is_test", true))
    op.build().note("is_test is 0, but ranking is inference: nothing is dropped");
  // Before opset 12, ONNX leaves the mask of inference open, and ONNX Runtime gives zeros.
  return {
      x, op.build().full(op.opset() < 10 ? x.type() : ElementType::Bool, x.shape(), op.opset() < 12 ? 0 : 1)};
}

}  // namespace

Activation activation_named(std::string_view name) {
  std::vector<std::string> known;
  for (const Activation& activation : kActivations) {
    if (lower_case(known.emplace_back(activation.name)) == lower_case(name)) return activation;
  }
  invalid("expected one of the activations {}; found '{}'", quoted_names(known), name);
}

Activation Activation::with_attributes(const Context& op, std::string_view prefix) const {
  Activation result = *this;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (parameter_names[i].empty()) break;
    result.parameters[i] = op.number(text("{}{}", prefix, parameter_names[i]), parameters[i]);
  }
  return result;
}

void Activation::take_parameter(std::size_t position, std::span<const float>& values) {
  if (parameter_names[position].empty() || values.empty()) return;
  parameters[position] = values.front();
  values = values.subspan(1);
}

Integers softmax_axes(const Value& x, std::int64_t axis, std::int64_t opset) {
  return axes_between(x.axis(axis), opset < 13 ? x.rank() : x.axis(axis) + 1);
}

void register_activations(Registry& registry) {
  for (const char* name : {"Relu", "Sigmoid", "Softplus", "Softsign", "Elu", "Celu", "Selu", "LeakyRelu",
                           "ThresholdedRelu", "HardSigmoid"}) {
    registry.add(name, lower_named_activation);
  }
  registry.add("PRelu", lower_prelu);
  registry.add("Gelu", lower_gelu);
  registry.add("HardSwish",
               [](Context& op) { return op.input(0) * hard_sigmoid(op.input(0), 1.0 / 6, 0.5); });
  registry.add("Swish", [](Context& op) { return swish(op.input(0), op.number("alpha")); });
  registry.add("SwiGLU", [](Context& op) { return gated(op, swish(op.input(0), op.number("alpha"))); });
  registry.add("GeGLU", [](Context& op) { return gated(op, lower_gelu(op)); });
  registry.add("Mish", [](Context& op) { return op.input(0) * tanh(softplus(op.input(0))); });
  registry.add("Shrink", lower_shrink);
  registry.add("Softmax", lower_softmax<softmax>);
  registry.add("LogSoftmax", lower_softmax<log_softmax>);
  registry.add("Hardmax", lower_hardmax);
  registry.add("Dropout", lower_dropout, "Not in training mode");

  registry.add("com.microsoft.Gelu", lower_gelu);
  registry.add("com.microsoft.BiasGelu", [](Context& op) { return gelu(op.input(0) + op.input(1)); });
  registry.add("com.microsoft.FastGelu",
               [](Context& op) { return gelu_by_tanh(plus_optional(op.input(0), op.optional_input(1))); });
  registry.add("com.microsoft.QuickGelu",
               [](Context& op) { return swish(op.input(0), op.number("alpha", 1.702F)); });
}

}  // namespace onnx2expr::ops
