#include <algorithm>

#include "onnx/builder/value.hpp"
#include "verify/doubles/draft.hpp"
#include "verify/doubles/in_doubles.hpp"

namespace onnx2expr::verify {
namespace {

/// Looks up the first of one cell where the condition holds, and else the second.
void require(const Name& condition, Draft& draft) {
  const Name one_cell = draft.constant(Tensor::from_doubles(ElementType::Double, {1}, {0}));
  const Name lookup =
      draft.apply("Gather", {one_cell, draft.cast(draft.apply("Not", {condition}), ElementType::Int64)});
  draft.graph().nodes.back().name = text("{} {}", kUndefined, lookup);
}

void require_fit(const Name& value, ElementType type, Draft& draft) {
  const graph::Range range = graph::Range::of(type);
  require(draft.apply("Greater", {value, draft.number(range.low - 1)}), draft);
  require(draft.apply("Less", {value, draft.number(range.high + 1)}), draft);
}

/// No step of an integer reduction passes this.
Name largest_total(const load::Node& node, Draft& draft) {
  const auto total_of = [&](const Name& operand) {
    const Name sizes = draft.apply("Max", {draft.size_of(draft.wide(operand)), draft.number(1)});
    return draft.apply(node.op_type == "ReduceProd" ? "ReduceProd" : "ReduceSum", {sizes},
                       {{"keepdims", std::int64_t{0}}});
  };
  Name total = total_of(node.inputs.front());
  if (is_one_of(node, {"ReduceL2", "ReduceSumSquare"})) return draft.apply("Mul", {total, total});
  for (std::size_t input = 1; node.op_type == "Einsum" && input < node.inputs.size(); ++input)
    total = draft.apply("Mul", {total, total_of(node.inputs[input])});
  return total;
}

}  // namespace

void check_defined(const load::Node& node, Draft& draft) {
  if (node.inputs.empty() || !draft.is_tensor(node.inputs.front()) || !draft.varies(node.outputs.front()))
    return;
  const Name& operand = node.inputs.front();
  const ElementType result = draft.type(node.outputs.front());
  if (node.op_type == "Cast" && draft.is_real(operand) && is_integer(result)) {
    require_fit(draft.wide(operand), result, draft);
  } else if (is_integer(result) &&
             (node.op_type.starts_with("Reduce") || is_one_of(node, {"Einsum", "Shrink"})) &&
             !is_one_of(node, {"ReduceMax", "ReduceMin"})) {
    // ONNX does not say in which type a total is kept, and ONNX Runtime keeps it in a double.
    const double most = std::min(graph::Range::of(result).high, 0x1p53);
    require(draft.apply("Less", {largest_total(node, draft), draft.number(most)}), draft);
  } else if (node.op_type == "MelWeightMatrix") {
    require(draft.apply("Less", {draft.wide(node.inputs[3]), draft.wide(node.inputs[4])}), draft);
  } else if (draft.is_real(operand) &&
             is_one_of(node, {"ReduceMax", "ReduceMin", "ArgMax", "ArgMin", "TopK", "Hardmax", "MaxPool",
                              "GlobalMaxPool", "DynamicQuantizeLinear"})) {
    const Name& cells = draft.wide(operand);
    require(draft.apply("Or", {draft.apply("Less", {cells, draft.number(1)}),
                               draft.apply("Greater", {cells, draft.number(0)})}),
            draft);
  }
}

}  // namespace onnx2expr::verify
