#include <algorithm>

#include "onnx/builder/logarithms.hpp"
#include "onnx/builder/selections.hpp"
#include "onnx/ops/family.hpp"

namespace onnx2expr::ops {
namespace {

using Reducer = Value (*)(const Value& x, const Integers& axes, bool keep_axes);

template <Reducer kReduce>
Value reduction(Context& op) {
  const Value x = op.input(0);
  Integers axes = op.integers_or_input("axes", 1).value_or(Integers());
  if (axes.empty() && !op.flag("noop_with_empty_axes")) axes = all_axes(x);
  return kReduce(x, axes, op.flag("keepdims"));
}

template <Aggregator kAggregator>
Value aggregate(const Value& x, const Integers& axes, bool keep_axes) {
  return reduce(x, kAggregator, axes, keep_axes);
}

template <int kOrder>
Value norm(const Value& x, const Integers& axes, bool keep_axes) {
  return p_norm(x, kOrder, axes, keep_axes);
}

Value sum_of_squares(const Value& x, const Integers& axes, bool keep_axes) {
  return sum(x * x, axes, keep_axes);
}

Value log_of_sum(const Value& x, const Integers& axes, bool keep_axes) {
  return log(sum(x, axes, keep_axes));
}

template <Aggregator kExtreme>
Value position_of(Context& op) {
  const int axis = op.input(0).axis(op.integer("axis"));
  const Value position = arg_extreme(op.input(0), kExtreme, axis, op.flag("select_last_index"));
  return op.flag("keepdims") ? unsqueeze(position, {axis}) : position;
}

Values best_cells(Context& op) {
  const Value x = op.input(0);
  const int axis = x.axis(op.integer("axis"));
  const Aggregator extreme = op.flag("largest", true) ? Aggregator::Max : Aggregator::Min;
  if (op.has("k")) return top_k(x, extreme, axis, op.integer("k"));
  const Value k = op.input(1);
  if (k.is_constant() || k.range().high > kMostSlotsForLength || has_variable_axis(slots_of(x).shape()))
    return top_k(x, extreme, axis, op.input_integer(1));
  const auto most = std::clamp<std::int64_t>(static_cast<std::int64_t>(std::max(k.range().high, 0.0)), 0,
                                             slots_of(x).size(axis));
  const Value is_wanted = op.build().iota(most) < reshape(k, {});
  Values best = top_k(x, extreme, axis, most);
  for (Value& output : best) output = compress(output, is_wanted, axis, true);
  return best;
}

template <Aggregator kAggregator>
Value running(Context& op) {
  const int axis = op.input(0).axis(op.input_integer(1));
  const double identity = kAggregator == Aggregator::Prod ? 1 : 0;
  return on_slots(op.input(0), {axis}, identity, [&](const Value& slots) {
    Value x = op.flag("reverse") ? flip(slots, axis) : slots;
    if (op.flag("exclusive")) x = delay(x, axis, 1, identity);
    x = cumulate(x, kAggregator, axis);
    return op.flag("reverse") ? flip(x, axis) : x;
  });
}

/// Each step doubles the run of cells that every result covers.
Value running_log_sum_exp(Context& op) {
  const Value x = op.input(0);
  const int axis = x.axis(op.integer("axis"));
  Value result = cast(x, ElementType::Double);
  for (std::int64_t shift = 1; shift < x.size(axis); shift *= 2)
    result = log_add_exp(delay(result, axis, shift, -kInfinity), result);
  return cast(result, x.type());
}

}  // namespace

void register_reductions(Registry& registry) {
  registry.add("ReduceSum", reduction<sum>);
  registry.add("ReduceMean", reduction<mean>);
  registry.add("ReduceProd", reduction<aggregate<Aggregator::Prod>>);
  registry.add("ReduceMax", reduction<aggregate<Aggregator::Max>>);
  registry.add("ReduceMin", reduction<aggregate<Aggregator::Min>>);
  registry.add("ReduceL1", reduction<norm<1>>);
  registry.add("ReduceL2", reduction<norm<2>>);
  registry.add("ReduceSumSquare", reduction<sum_of_squares>);
  registry.add("ReduceLogSum", reduction<log_of_sum>);
  registry.add("ReduceLogSumExp", reduction<log_sum_exp>);
  registry.add("ArgMax", position_of<Aggregator::Max>);
  registry.add("ArgMin", position_of<Aggregator::Min>);
  registry.add("TopK", best_cells, "Always sorted");
  registry.add("LogCumSumExp", running_log_sum_exp);
  registry.add("CumSum", running<Aggregator::Sum>);
  registry.add("CumProd", running<Aggregator::Prod>);
  registry.expand("NegativeLogLikelihoodLoss");
  registry.expand("SoftmaxCrossEntropyLoss");
}

}  // namespace onnx2expr::ops
