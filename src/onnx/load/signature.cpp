#include "onnx/load/signature.hpp"

#include <algorithm>

#include "tensor/fail.hpp"

namespace onnx2expr::load {
namespace {

Signature signature_of(const Node& node) {
  std::optional<Signature> signature = standard_signature(node);
  if (!signature) signature = runtime_signature(node);
  if (signature) return *signature;
  fail(ErrorKind::BadModel, "opset {} does not have this operator yet. Export the model with a later opset",
       node.opset);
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

}  // namespace onnx2expr::load
