#include "verify/doubles/undefined.hpp"

#include "graph/value.hpp"
#include "tensor/fail.hpp"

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

}  // namespace

void check_defined(const load::Node& node, Draft& draft) {
  const Values& values = draft.values();
  if (node.inputs.empty() || !values.varies(node.inputs.front()) || !values.varies(node.outputs.front()))
    return;
  const Name& operand = node.inputs.front();
  const ElementType result = values.type(node.outputs.front());
  if (node.op_type == "Cast" && values.is_real(operand) && is_integer(result)) {
    require_fit(draft.wide(operand), result, draft);
  } else if (is_integer(result) && is_one_of(node, {"ReduceProd", "ReduceL1", "Shrink", "ReduceSumSquare"})) {
    load::Node widened = node;
    widened.name = draft.fresh_name();
    widened.inputs.front() = draft.wide(operand);
    widened.outputs = {widened.name};
    draft.add(widened);
    require_fit(widened.name, result, draft);
  } else if (values.is_real(operand) &&
             is_one_of(node, {"ReduceMax", "ReduceMin", "ArgMax", "ArgMin", "TopK", "Hardmax", "MaxPool",
                              "GlobalMaxPool", "DynamicQuantizeLinear"})) {
    const Name& cells = draft.wide(operand);
    require(draft.apply("Or", {draft.apply("Less", {cells, draft.number(1)}),
                               draft.apply("Greater", {cells, draft.number(0)})}),
            draft);
  }
}

}  // namespace onnx2expr::verify
