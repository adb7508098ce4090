#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>

#include "onnx/load/file.hpp"
#include "onnx/load/newer_schemas.hpp"
#include "onnx/load/proto.hpp"
#include "onnx/load/runtime_operators.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::load {
namespace {

using onnx::AttributeProto;
using onnx::OpSchema;

// In the order of Attribute's alternatives.
constexpr std::array kAttributeTypes{AttributeProto::INT,     AttributeProto::FLOAT, AttributeProto::STRING,
                                     AttributeProto::TENSOR,  AttributeProto::INTS,  AttributeProto::FLOATS,
                                     AttributeProto::STRINGS, AttributeProto::GRAPH, AttributeProto::TENSOR};

/// ONNX reserves such attributes for tools' own notes.
bool is_annotation(std::string_view attribute) { return attribute.starts_with("__"); }

const OpSchema* find_schema(const Node& node) {
  for (const OpSchema& schema : newer_schemas()) {
    if (node.domain.empty() && schema.Name() == node.op_type && schema.SinceVersion() <= node.opset)
      return &schema;
  }
  return onnx::OpSchemaRegistry::Schema(node.op_type, node.opset, node.domain);
}

/// The newest opsets that the lowerings follow. A later libonnx knows more, whose meaning we would get wrong.
const std::map<std::string_view, int> kNewestOpsets{
    {"ai.onnx", 29}, {"ai.onnx.ml", 5}, {"ai.onnx.preview", 1}};

void check_opset(const Node& node) {
  const std::string_view domain = node.domain.empty() ? "ai.onnx" : std::string_view(node.domain);
  if (!kNewestOpsets.contains(domain)) return;
  const int newest = kNewestOpsets.at(domain);
  if (node.opset < 1) fail(ErrorKind::BadModel, "{} has no opset {}", domain, node.opset);
  if (node.opset > newest) {
    fail(ErrorKind::Unsupported,
         "the model uses opset {} of {}, and the newest known is {}; export it with opset {} or lower",
         node.opset, domain, newest, newest);
  }
}

void check_values(std::string_view role, const std::vector<std::string>& values,
                  const std::vector<OpSchema::FormalParameter>& formals, int fewest, int most) {
  const auto count = std::ssize(values);
  if (count < fewest) fail(ErrorKind::BadModel, "it needs at least {} {}s, but has {}", fewest, role, count);
  if (count > most) fail(ErrorKind::BadModel, "it takes at most {} {}s, but has {}", most, role, count);
  for (std::size_t position = 0; position < std::min(values.size(), formals.size()); ++position) {
    if (values[position].empty() && formals[position].GetOption() == OpSchema::Single) {
      fail(ErrorKind::BadModel, "its {} '{}' is required, but omitted", role, formals[position].GetName());
    }
  }
}

void check_attribute(const std::string& name, const Attribute& value, const OpSchema& schema, int opset) {
  if (is_annotation(name)) return;
  const auto declared = schema.attributes().find(name);
  if (declared == schema.attributes().end()) {
    fail(ErrorKind::BadModel, "{} has no attribute '{}' at opset {}", schema.Name(), name, opset);
  }
  const AttributeProto::AttributeType expected = declared->second.type;
  const AttributeProto::AttributeType found = kAttributeTypes[value.index()];
  const bool is_held_as_tensor = std::ranges::find(kAttributeTypes, expected) == kAttributeTypes.end();
  if (found != (is_held_as_tensor ? AttributeProto::TENSOR : expected)) {
    fail(ErrorKind::BadModel, "attribute '{}' must have type {}, but has type {}", name,
         AttributeProto::AttributeType_Name(expected), AttributeProto::AttributeType_Name(found));
  }
}

/// An optional that has a value is its tensor here.
std::vector<ElementType> tensor_types(const OpSchema::FormalParameter& formal) {
  std::vector<ElementType> types;
  for (const std::string* allowed : formal.GetTypes()) {
    std::string_view name = *allowed;
    if (name.starts_with("optional(")) name.remove_prefix(name.find('(') + 1);
    if (!name.starts_with("tensor(")) continue;
    name.remove_prefix(name.find('(') + 1);
    if (const auto type = element_type_named(name.substr(0, name.find(')')))) types.push_back(*type);
  }
  std::ranges::sort(types);
  types.erase(std::ranges::unique(types).begin(), types.end());
  return types;
}

std::optional<onnx::FunctionProto> build_function(const OpSchema& schema, const Node& node,
                                                  const std::vector<ValueInfo>& inputs) {
  std::vector<onnx::TypeProto> types;
  types.reserve(inputs.size());
  for (const ValueInfo& input : inputs) types.push_back(to_proto(input));
  const onnx::NodeProto call = to_proto(node);
  const onnx::FunctionBodyBuildContextImpl context(call, types);
  onnx::FunctionProto function;
  try {
    if (schema.BuildContextDependentFunction(context, function, node.opset)) return function;
    return std::nullopt;
  } catch (const std::exception& error) {
    fail(ErrorKind::BadModel, "ONNX cannot expand {} here: {}", node.op_type, error.what());
  }
}

Signature signature_without_schema(const Node& node) {
  const Signature* signature = runtime_signature(node);
  if (signature == nullptr) {
    fail(ErrorKind::BadModel, "opset {} does not have this operator yet. Export the model with a later opset",
         node.opset);
  }
  for (const auto& [name, value] : node.attributes) {
    if (is_annotation(name) || std::ranges::contains(signature->attributes, name)) continue;
    fail(ErrorKind::Unsupported,
         "attribute '{}' is not known, and may change the result. Export the model with ONNX's own operators",
         name);
  }
  return *signature;
}

Signature signature_of(const Node& node) {
  const OpSchema* schema = find_schema(node);
  if (schema == nullptr) return signature_without_schema(node);
  Signature signature;
  for (const OpSchema::FormalParameter& formal : schema->inputs()) {
    const std::string_view variable = formal.GetIsHomogeneous() ? std::string_view(formal.GetTypeStr()) : "";
    signature.inputs.push_back({tensor_types(formal), variable});
    if (formal.GetOption() == OpSchema::Variadic) signature.repeated = 1;
  }
  // Both take int32 indices from opset 29, and ONNX Runtime's GatherND always did.
  if (node.op_type == "GatherND" || (node.op_type == "ScatterND" && node.opset >= 29))
    signature.inputs[1].types = {ElementType::Int32, ElementType::Int64};
  // Beyond ONNX: the Gather of Vespa's converter takes float indices.
  if (node.op_type == "Gather")
    signature.inputs[1].types.append_range(std::array{ElementType::Float, ElementType::Double});
  return signature;
}

const Formal& formal_at(const Signature& signature, std::size_t position) {
  const std::size_t count = signature.inputs.size();
  if (position < count) return signature.inputs[position];
  if (signature.repeated == 0) {
    fail(ErrorKind::Unsupported,
         "it has more than the {} inputs that are known. Export the model with ONNX's own operators", count);
  }
  return signature.inputs[count - signature.repeated + ((position - count) % signature.repeated)];
}

/// For example "float16, float or double".
std::string alternatives(const std::vector<ElementType>& types) {
  if (types.empty()) return "a sequence";
  std::string list(to_string(types.front()));
  for (std::size_t i = 1; i < types.size(); ++i) {
    list += text("{}{}", i + 1 < types.size() ? ", " : " or ", to_string(types[i]));
  }
  return list;
}

}  // namespace

std::optional<int> assumed_opset(std::string_view domain) {
  if (domain == "com.microsoft") return 1;
  const auto newest = kNewestOpsets.find(domain.empty() ? "ai.onnx" : domain);
  return newest == kNewestOpsets.end() ? std::nullopt : std::optional(newest->second);
}

void apply_schema(Node& node) {
  check_opset(node);
  const OpSchema* schema = find_schema(node);
  if (schema == nullptr) return;
  check_values("input", node.inputs, schema->inputs(), schema->min_input(), schema->max_input());
  check_values("output", node.outputs, schema->outputs(), schema->min_output(), schema->max_output());
  for (const auto& [name, value] : node.attributes) check_attribute(name, value, *schema, node.opset);
  for (const auto& [name, declared] : schema->attributes()) {
    if (node.attributes.contains(name)) continue;
    if (declared.required) fail(ErrorKind::BadModel, "it needs the attribute '{}'", name);
    if (declared.default_value.type() != AttributeProto::UNDEFINED) {
      node.attributes.emplace(name, read_attribute(declared.default_value, {}));
    }
  }
}

void check_signature(const Node& node, const std::vector<std::optional<ElementType>>& input_types) {
  const Signature signature = signature_of(node);
  struct Bound {
    std::string_view input;
    ElementType type;
  };
  std::map<std::string_view, Bound> variables;
  for (std::size_t position = 0; position < input_types.size(); ++position) {
    const std::optional<ElementType> type = input_types[position];
    if (!type) continue;
    const std::string& input = node.inputs[position];
    const Formal& formal = formal_at(signature, position);
    if (!std::ranges::contains(formal.types, *type)) {
      fail(
          ErrorKind::BadModel,
          "input '{}' must be {} at opset {}, but is {}. Cast or encode it in the model, or export the model "
          "with an opset that allows its type",
          input, alternatives(formal.types), node.opset, to_string(*type));
    }
    if (formal.variable.empty()) continue;
    const Bound& first = variables.try_emplace(formal.variable, input, *type).first->second;
    if (first.type != *type) {
      fail(
          ErrorKind::BadModel,
          "inputs '{}' and '{}' must have one element type, but are {} and {}. Cast one of them in the model",
          first.input, input, to_string(first.type), to_string(*type));
    }
  }
}

std::optional<Graph> function_body(const Node& node, const std::vector<ValueInfo>& inputs) {
  const OpSchema* schema = find_schema(node);
  if (schema == nullptr) return std::nullopt;
  // Some operators have a body only for opsets later than their own, with the same meaning.
  Node call = node;
  if (schema->HasContextDependentFunction()) {
    call.opset = std::max(node.opset, schema->context_dependent_function_opset_versions().front());
    const std::optional<onnx::FunctionProto> function = build_function(*schema, call, inputs);
    return function ? std::optional(read_function(*function, call)) : std::nullopt;
  }
  if (!schema->HasFunction()) return std::nullopt;
  call.opset = std::max(node.opset, schema->function_opset_versions().front());
  return read_function(*schema->GetFunction(call.opset), call);
}

}  // namespace onnx2expr::load
