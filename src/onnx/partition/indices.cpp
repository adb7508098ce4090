#include "onnx/partition/indices.hpp"

#include <algorithm>

#include "ir/facts.hpp"
#include "onnx/partition/stable_forms.hpp"
#include "onnx/partition/survey.hpp"

namespace onnx2expr::partition {
namespace {

using load::GraphDraft;
using load::Name;

/// The first opsets in which ONNX Runtime has these for integers.
constexpr int kOpsetOfWhere = 9;
constexpr int kOpsetOfClip = 12;
/// The largest data that is held twice: in the file, and by a copy for each document.
constexpr std::int64_t kMostRepeatedConstants = 1 << 21;
constexpr std::int64_t kMostRepeatedCells = 1 << 13;

/// Empty if it is not known.
Shape shape_of(const Name& name, const Survey& survey) {
  if (const Tensor* tensor = survey.initializer(name)) return tensor->shape();
  const Survey::Value& value = survey.value(name);
  return value.lowered != nullptr ? value.output().shape : Shape();
}

std::int64_t axis_of(const load::Node& node, const Shape& data) {
  const auto axis = node.attribute<std::int64_t>("axis");
  return axis < 0 ? axis + std::ssize(data) : axis;
}

Tensor zeros(ElementType type, const Shape& shape) {
  Tensor result(type, shape);
  std::ranges::fill(result.mutable_bytes(), std::byte{});
  return result;
}

/// Along the axis: the data, a slice of zeros, and with `repeats` the data again.
Name with_zeros_after(const Name& data, ElementType type, Shape shape, std::int64_t axis, bool repeats,
                      GraphDraft& draft) {
  const auto known = draft.graph().initializers.find(data);
  if (known == draft.graph().initializers.end()) {
    shape[axis] = 1;
    std::vector<Name> pieces{data, draft.constant(zeros(type, shape))};
    if (repeats) pieces.push_back(data);
    return draft.apply("Concat", pieces, {{"axis", axis}});
  }
  const auto cells = std::get<Tensor>(known->second).bytes();
  const auto runs = static_cast<std::size_t>(cell_count({shape.begin(), shape.begin() + axis}));
  shape[axis] += 1 + (repeats ? shape[axis] : 0);
  Tensor longer = zeros(type, shape);
  const std::size_t length = cells.size() / runs;
  const std::size_t stride = longer.bytes().size() / runs;
  for (std::size_t run = 0; run < runs; ++run) {
    const auto from = cells.subspan(run * length, length);
    const auto to = longer.mutable_bytes().subspan(run * stride, stride);
    std::ranges::copy(from, to.begin());
    if (repeats) std::ranges::copy_backward(from, to.end());
  }
  return draft.constant(longer);
}

/// Between -`size` - 1 and `size`.
Name clipped(const Name& index, std::int64_t size, int opset, GraphDraft& draft) {
  const Name low = draft.scalar(ElementType::Int64, static_cast<double>(-size - 1));
  const Name high = draft.scalar(ElementType::Int64, static_cast<double>(size));
  if (opset >= kOpsetOfClip) return draft.apply("Clip", {index, low, high});
  const Name raised = draft.apply("Where", {draft.apply("Less", {index, low}), low, index});
  return draft.apply("Where", {draft.apply("Less", {high, raised}), high, raised});
}

}  // namespace

bool may_miss(const load::Node& node, const Survey& survey) {
  const bool has_one_axis = load::is_one_of(node, {"Gather", "GatherElements", "Scatter", "ScatterElements"});
  if (!has_one_axis && !load::is_one_of(node, {"GatherND", "ScatterND"})) return false;
  const Survey::Value& index = survey.value(node.inputs[1]);
  if (survey.lowered().opaque_nodes.contains(&node) || index.when == ir::When::Compiling ||
      !index.is_portable || !survey.value(node.outputs[0]).is_portable)
    return false;
  const Shape data = shape_of(node.inputs[0], survey);
  if (data.empty()) return false;
  const auto size = static_cast<double>(has_one_axis ? data[axis_of(node, data)] : std::ranges::min(data));
  return !ir::range_of(index.output().value).is_inside(ir::Range::between(-size, size - 1));
}

bool is_plain_lookup(const load::Node& node) {
  return node.op_type == "Gather" && node.opset >= kOpsetOfWhere;
}

void add_lookup(load::Node gather, const Survey& survey, GraphDraft& draft) {
  const Shape shape = shape_of(gather.inputs[0], survey);
  const std::int64_t axis = axis_of(gather, shape);
  const ElementType type = widened(survey.value(gather.outputs[0]).element_type.value());
  // A negative index finds its row in a second copy, which spares the three nodes that would move it.
  const bool is_constant = survey.value(gather.inputs[0]).when == ir::When::Compiling;
  const bool repeats = cell_count(shape) <= (is_constant ? kMostRepeatedConstants : kMostRepeatedCells);
  gather.inputs[0] = with_zeros_after(gather.inputs[0], type, shape, axis, repeats, draft);

  Name index = gather.inputs[1];
  if (survey.value(index).element_type != ElementType::Int64) index = draft.cast(index, ElementType::Int64);
  index = clipped(index, shape[axis], gather.opset, draft);
  if (!repeats) {
    // The lowest becomes -1, which is the zeros too.
    const Name from_start =
        draft.apply("Add", {index, draft.scalar(ElementType::Int64, static_cast<double>(shape[axis]))});
    index = draft.apply(
        "Where", {draft.apply("Less", {index, draft.scalar(ElementType::Int64, 0)}), from_start, index});
  }
  gather.inputs[1] = index;
  draft.add(std::move(gather));
}

}  // namespace onnx2expr::partition
