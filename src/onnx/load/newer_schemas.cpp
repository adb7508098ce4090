#include "onnx/load/newer_schemas.hpp"

#include <onnx/defs/attr_proto_util.h>
#include <onnx/defs/schema.h>

#include <map>
#include <string>

#include "tensor/fail.hpp"

namespace onnx2expr::load {
namespace {

using onnx::AttributeProto;
using onnx::OpSchema;
/// Such as "float".
using TypeNames = std::vector<std::string_view>;

/// What an opset says of an operator, beyond the operator's last schema in libonnx, if it has one.
struct Change {
  std::string name;
  int opset = 0;
  /// These come after the operator's earlier ones.
  std::vector<OpSchema::FormalParameter> inputs;
  std::vector<OpSchema::FormalParameter> outputs;
  std::vector<OpSchema::Attribute> attributes;
  /// By type variable.
  std::map<std::string, TypeNames> added_types;
  TypeNames dropped_types;
};

OpSchema::FormalParameter formal(const std::string& name, const std::string& type,
                                 OpSchema::FormalParameterOption option = OpSchema::Single) {
  return OpSchema::FormalParameter(name, "", type, option);
}

template <class Held>
OpSchema::Attribute with_default(const std::string& name, Held value) {
  return {name, "", onnx::MakeAttribute(name, std::move(value))};
}

OpSchema::Attribute integer(const std::string& name, std::int64_t value) { return with_default(name, value); }

std::vector<Change> revisions() {
  const TypeNames bfloat16{"bfloat16"};
  const TypeNames integers{"int32", "int64", "uint32", "uint64"};
  return {
      {.name = "Attention",
       .opset = 25,
       .attributes = {integer("left_window_size", -1), integer("right_window_size", -1)}},

      {.name = "BitShift", .opset = 28, .added_types = {{"T", {"int8", "int16", "int32", "int64"}}}},
      {.name = "Celu", .opset = 28, .added_types = {{"T", {"float16", "bfloat16", "double"}}}},
      {.name = "Compress", .opset = 28, .added_types = {{"T", bfloat16}}},
      {.name = "Einsum", .opset = 28, .added_types = {{"T", bfloat16}}},
      {.name = "OneHot", .opset = 28, .added_types = {{"T3", bfloat16}}},
      {.name = "Optional", .opset = 28, .added_types = {{"V", bfloat16}}},
      {.name = "OptionalGetElement", .opset = 28, .added_types = {{"O", bfloat16}}},
      {.name = "OptionalHasElement", .opset = 28, .added_types = {{"O", bfloat16}}},
      {.name = "ReduceLogSum", .opset = 28, .dropped_types = integers},
      {.name = "ReduceLogSumExp", .opset = 28, .dropped_types = integers},
      {.name = "ReverseSequence", .opset = 28, .added_types = {{"T", bfloat16}}},
      {.name = "SpaceToDepth", .opset = 28, .attributes = {with_default("mode", std::string("DCR"))}},
      {.name = "Unique", .opset = 28, .added_types = {{"T", bfloat16}}},

      {.name = "CausalConvWithState", .opset = 29, .attributes = {integer("dilation", 1)}},
      {.name = "HammingWindow",
       .opset = 29,
       .attributes = {with_default("alpha", 0.54F), with_default("beta", 0.46F)}},
      {.name = "LinearAttention",
       .opset = 29,
       .outputs = {formal("states", "S", OpSchema::Optional)},
       .attributes = {integer("v_num_heads", 0)}},
      {.name = "MeanVarianceNormalization", .opset = 29, .attributes = {with_default("epsilon", 1e-9F)}},
  };
}

std::vector<Change> new_operators() {
  const TypeNames floats{"float16", "bfloat16", "float", "double"};
  const auto on_floats = [&](const char* name, int opset, std::initializer_list<const char*> inputs,
                             std::vector<OpSchema::Attribute> attributes = {}) {
    Change change{name, opset, {}, {formal("Y", "T")}, std::move(attributes), {{"T", floats}}};
    for (const char* input : inputs) change.inputs.push_back(formal(input, "T"));
    return change;
  };
  const auto packing = [](std::vector<OpSchema::Attribute> attributes) {
    for (const char* name : {"bits", "radix", "group_size"})
      attributes.emplace_back(name, "", AttributeProto::INT, false);
    attributes.push_back(integer("axis", -1));
    return attributes;
  };
  const std::map<std::string, TypeNames> words{{"TStorage", {"uint8", "uint32"}}};
  return {
      on_floats("SwiGLU", 28, {"A", "B"}, {with_default("alpha", 1.0F)}),
      on_floats("Expm1", 29, {"input"}),
      on_floats("GeGLU", 29, {"A", "B"}, {with_default("approximate", std::string("none"))}),
      on_floats("Log1p", 29, {"input"}),
      on_floats("LogCumSumExp", 29, {"X"}, {integer("axis", 0)}),
      {.name = "DequantizePacked",
       .opset = 29,
       .inputs = {formal("x", "tensor(uint8)")},
       .outputs = {formal("y", "T")},
       .attributes = {{"format", "", AttributeProto::STRING, true},
                      {"shape", "", AttributeProto::INTS, true},
                      integer("output_dtype", onnx::TensorProto::FLOAT)},
       .added_types = {{"T", floats}}},
      {.name = "GroupedMatMul",
       .opset = 29,
       .inputs = {formal("input", "T"), formal("weights", "T"), formal("group_indices", "Tind"),
                  formal("bias", "T", OpSchema::Optional)},
       .outputs = {formal("output", "T")},
       .attributes = {integer("transB", 0)},
       .added_types = {{"T", floats}, {"Tind", {"int32", "int64"}}}},
      {.name = "Pack",
       .opset = 29,
       .inputs = {formal("X", "tensor(uint8)")},
       .outputs = {formal("Y", "TStorage")},
       .attributes = packing({integer("output_type", onnx::TensorProto::UINT8)}),
       .added_types = words},
      {.name = "Unpack",
       .opset = 29,
       .inputs = {formal("X", "TStorage"), formal("count", "tensor(int64)")},
       .outputs = {formal("Y", "tensor(uint8)")},
       .attributes = packing({}),
       .added_types = words},
  };
}

/// A schema cannot be amended once it is final, so this builds it afresh.
OpSchema schema_after(Change change) {
  std::map<std::string, std::vector<std::string>> types;
  if (const OpSchema* earlier = onnx::OpSchemaRegistry::Schema(change.name, change.opset)) {
    change.inputs.insert_range(change.inputs.begin(), earlier->inputs());
    change.outputs.insert_range(change.outputs.begin(), earlier->outputs());
    for (const auto& [name, attribute] : earlier->attributes()) change.attributes.push_back(attribute);
    for (const auto& variable : earlier->typeConstraintParams())
      types[variable.type_param_str] = variable.allowed_type_strs;
  }
  for (const auto& [variable, names] : change.added_types) {
    for (const std::string_view name : names) types[variable].push_back(text("tensor({})", name));
  }

  OpSchema schema;
  schema.SetName(change.name).SinceVersion(change.opset);
  for (int i = 0; i < std::ssize(change.inputs); ++i) schema.Input(i, change.inputs[i]);
  for (int i = 0; i < std::ssize(change.outputs); ++i) schema.Output(i, change.outputs[i]);
  for (const OpSchema::Attribute& attribute : change.attributes) schema.Attr(attribute);
  for (auto& [variable, allowed] : types) {
    for (const std::string_view name : change.dropped_types) std::erase(allowed, text("tensor({})", name));
    schema.TypeConstraint(variable, allowed, "");
  }
  schema.Finalize();
  return schema;
}

}  // namespace

const std::vector<OpSchema>& newer_schemas() {
  static const std::vector<OpSchema> kSchemas = [] {
    std::vector<OpSchema> all;
    for (const Change& change : revisions()) all.push_back(schema_after(change));
    for (const Change& change : new_operators()) all.push_back(schema_after(change));
    return all;
  }();
  return kSchemas;
}

}  // namespace onnx2expr::load
