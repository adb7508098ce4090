#include "onnx/partition/stable_forms.hpp"

#include <algorithm>
#include <cmath>

#include "ir/facts.hpp"
#include "onnx/load/file.hpp"
#include "onnx/partition/indices.hpp"
#include "onnx/partition/survey.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::partition {
namespace {

using load::GraphDraft;
using load::is_one_of;
using load::Name;
using load::Node;

constexpr std::array<std::string_view, 3> kTypeAttributes{"to", "dtype", "output_dtype"};

bool names_type(const Node& node, ElementType type) {
  return std::ranges::any_of(kTypeAttributes, [&](std::string_view attribute) {
    return node.attribute<std::int64_t>(attribute) == load::data_type_of(type);
  });
}

/// Later opsets add types and attributes to the operators that this one has, and change no meaning.
Node at_known_opset(Node node) {
  if (!node.domain.empty() || node.opset <= kNewestOpset) return node;
  node.opset = kNewestOpset;
  // It is for a type that we cannot hold.
  if (is_one_of(node, {"Cast", "CastLike"})) node.attributes.erase("round_mode");
  return node;
}

bool is_known_to_vespa(const Node& node) try {
  if (!node.domain.empty() || node.opset <= kNewestOpset) return true;
  Node older = at_known_opset(node);
  load::apply_schema(older);
  load::check_signature(older, {});
  return true;
} catch (const Error&) {
  return false;
}

bool is_random(const Node& node) {
  return node.op_type.starts_with("Random") || is_one_of(node, {"Bernoulli", "Multinomial"});
}

/// What needs no knowledge of the values, and so holds in subgraphs too.
std::string_view plain_obstacle_in(const Node& node) {
  if (is_random(node)) return "it draws random numbers";
  if (!is_known_to_vespa(node))
    return "it needs a later opset than 23, the newest that Vespa's ONNX Runtime knows";
  if (names_type(node, ElementType::BFloat16)) return "it computes in bfloat16";
  if (node.attributes.contains("membership_values"))
    return "ONNX Runtime takes a fraction for a member of its sets";
  if (node.op_type == "ZipMap") return "it gives a map";
  return "";
}

/// The forms below go by the types of values, which are not known in a subgraph.
bool needs_types(const Node& node) {
  return !load::byte_weights_of(node).empty() || node.op_type == "DequantizeLinear";
}

bool has_one_cell(const Survey& survey, const Name& name) {
  if (const Tensor* tensor = survey.initializer(name)) return tensor->size() == 1;
  const graph::LoweredValue* value = survey.value(name).lowered;
  return value != nullptr && value->output.value && cell_count(value->output.shape) == 1;
}

bool may_divide_by_zero(const Node& node, const Survey& survey) {
  if (!is_one_of(node, {"Div", "Mod"}) || survey.lowered().opaque_nodes.contains(&node)) return false;
  const Survey::Value& divisor = survey.value(node.inputs[1]);
  if (divisor.when == ir::When::Compiling || !divisor.is_portable ||
      is_floating(divisor.output().element_type))
    return false;
  const ir::Range range = ir::range_of(divisor.output().value);
  return range.low <= 0 && range.high >= 0;
}

/// Two products of 255 and such a weight fit in 16 bits.
bool has_small_weights(const Tensor* weights) {
  const auto is_small = [](std::int8_t weight) { return std::abs(weight) <= 64; };
  return weights != nullptr && std::ranges::all_of(weights->cells<std::int8_t>(), is_small);
}

bool may_saturate(const Node& node, const Survey& survey) {
  const auto is_signed = [&](const Name& name) {
    return survey.value(name).element_type == ElementType::Int8;
  };
  return std::ranges::any_of(load::byte_weights_of(node), [&](const load::WeightInputs& place) {
    const Name& weights = node.inputs.at(place.weights);
    return is_signed(weights) && !is_signed(node.inputs.front()) &&
           !has_small_weights(survey.initializer(weights));
  });
}

std::shared_ptr<const load::Graph> finished(GraphDraft& subgraph) {
  // This also notes what it reads from outside.
  load::sort_nodes(subgraph.graph());
  return std::make_shared<const load::Graph>(std::move(subgraph.graph()));
}

/// Whether this processor sums uint8 times int8 exactly. ONNX Runtime answers that when it loads the part.
Name sums_exactly(GraphDraft& draft) {
  constexpr std::int64_t kSize = 16;
  const auto filled = [&](ElementType type, double value) {
    return draft.constant(Tensor::from_doubles(type, {kSize, kSize}, std::vector(kSize * kSize, value)));
  };
  const Name sums =
      draft.apply("MatMulInteger", {filled(ElementType::UInt8, 255), filled(ElementType::Int8, 127)});
  const Name least =
      draft.apply("ReduceMin", {draft.cast(sums, ElementType::Float)}, {{"keepdims", std::int64_t{0}}});
  return draft.apply("Greater", {least, draft.scalar(ElementType::Float, (kSize * 255 * 127) - 1)});
}

/// Signed weights are the faster where they are exact. Only the branch that is taken stays in the loaded
/// model.
void add_exact_product(const Node& product, GraphDraft& draft) {
  const auto branch = [&](bool has_unsigned_weights) {
    GraphDraft inner = draft.inner();
    Node own = has_unsigned_weights ? load::with_unsigned_weights(product, inner) : product;
    own.name = inner.fresh_name();
    for (Name& output : own.outputs) {
      if (!output.empty()) inner.graph().outputs.push_back({.name = output = inner.fresh_name()});
    }
    inner.add(std::move(own));
    return finished(inner);
  };
  Node choice{.name = product.name,
              .op_type = "If",
              .inputs = {sums_exactly(draft)},
              .outputs = product.outputs,
              .attributes = {{"then_branch", branch(false)}, {"else_branch", branch(true)}}};
  std::erase(choice.outputs, "");
  draft.add(std::move(choice));
}

/// ONNX Runtime would fuse it with the float operators after it, into integer ones that round otherwise.
void add_dequantization(const Node& node, GraphDraft& draft) {
  Name value = draft.cast(node.inputs[0], ElementType::Float);
  if (node.inputs.size() > 2 && !node.inputs[2].empty())
    value = draft.apply("Sub", {value, draft.reshape(draft.cast(node.inputs[2], ElementType::Float), {})});
  draft.apply("Mul", {value, draft.reshape(node.inputs[1], {})});
  draft.name_last(node.outputs[0]);
}

/// In arithmetic, since some releases drop a cast to float16 and back.
void add_rounding_to_half(const Node& node, GraphDraft& draft) {
  const auto number = [&](double value) { return draft.scalar(ElementType::Float, value); };
  const Name value = draft.cast(node.inputs[0], ElementType::Float);
  const Name size = draft.apply("Abs", {value});
  const Name spread = draft.apply("Mul", {value, number(0x1p13 + 1)});
  const Name normal = draft.apply("Sub", {spread, draft.apply("Sub", {spread, value})});
  // Floats beside 0.75 lie as far apart as the smallest halves do.
  const Name tiny = draft.apply("Sub", {draft.apply("Add", {value, number(0.75)}), number(0.75)});
  const Name finite = draft.apply("Where", {draft.apply("Less", {size, number(0x1p-14)}), tiny, normal});
  draft.apply("Where", {draft.apply("Less", {size, number(65520)}), finite,
                        draft.apply("Mul", {value, number(INFINITY)})});
  draft.name_last(node.outputs[0]);
}

void add_widened(Node node, GraphDraft& draft);

std::shared_ptr<const load::Graph> widened_body(const load::Graph& body, GraphDraft inner) {
  load::Graph& graph = inner.graph();
  graph = {.inputs = body.inputs, .outputs = body.outputs, .initializers = body.initializers};
  for (auto* values : {&graph.inputs, &graph.outputs}) {
    for (load::ValueInfo& value : *values) {
      if (value.element_type) value.element_type = widened(*value.element_type);
    }
  }
  for (auto& [name, value] : graph.initializers) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) value = widened(*tensor);
  }
  for (const Node& node : body.nodes) add_widened(node, inner);
  return finished(inner);
}

void add_widened(Node node, GraphDraft& draft) {
  if (node.op_type == "Cast" && names_type(node, ElementType::Float16))
    return add_rounding_to_half(node, draft);
  for (auto& [name, attribute] : node.attributes) {
    if (const auto* tensor = std::get_if<Tensor>(&attribute)) {
      attribute = widened(*tensor);
    } else if (const auto* body = std::get_if<std::shared_ptr<const load::Graph>>(&attribute)) {
      attribute = widened_body(**body, draft.inner());
    } else if (std::ranges::contains(kTypeAttributes, name) && names_type(node, ElementType::Float16)) {
      attribute = std::int64_t{load::data_type_of(ElementType::Float)};
    }
  }
  // It would let a product round its operands.
  node.attributes.erase("accuracy_level");
  draft.add(at_known_opset(std::move(node)));
}

}  // namespace

std::string obstacle_in(const Node& node, const Survey& survey) {
  std::string_view obstacle = plain_obstacle_in(node);
  const auto has_obstacle = [&](const Node& inner) {
    obstacle = needs_types(inner) ? "it has quantized operators in a subgraph" : plain_obstacle_in(inner);
    return !obstacle.empty();
  };
  for (const load::Graph* body : node.subgraphs()) {
    if (obstacle.empty()) load::any_node(*body, has_obstacle);
  }
  for (const Name& name : node.reads()) {
    const Survey::Value& read = survey.value(name);
    if (read.element_type == ElementType::BFloat16) obstacle = "it computes in bfloat16";
  }
  if (node.op_type == "DequantizeLinear" && !has_one_cell(survey, node.inputs[1]))
    obstacle = "ONNX Runtime may round a value with several scales in its own way";
  if (may_miss(node, survey) && !is_plain_lookup(node))
    obstacle = "an index that is out of range would fail the call";
  if (may_divide_by_zero(node, survey)) obstacle = "a divisor of 0 would fail the call";
  return std::string(obstacle);
}

ElementType widened(ElementType type) { return type == ElementType::Float16 ? ElementType::Float : type; }

Tensor widened(const Tensor& tensor) {
  return tensor.element_type() == ElementType::Float16 ? tensor.cast(ElementType::Float) : tensor;
}

void add_stable_form(Node node, const Survey& survey, GraphDraft& draft) {
  if (may_saturate(node, survey)) return add_exact_product(at_known_opset(node), draft);
  if (may_miss(node, survey)) return add_lookup(at_known_opset(node), survey, draft);
  if (node.op_type == "DequantizeLinear") return add_dequantization(node, draft);
  const bool casts_to_half =
      node.op_type == "CastLike" && survey.value(node.inputs[1]).element_type == ElementType::Float16;
  if (casts_to_half) return add_rounding_to_half(node, draft);
  add_widened(std::move(node), draft);
}

}  // namespace onnx2expr::partition
