#include "api/onnx_outputs.hpp"

#include <algorithm>
#include <optional>

#include "onnx/graph/bindings.hpp"
#include "onnx/load/file.hpp"
#include "tensor/fail.hpp"
#include "vespa/names.hpp"

namespace onnx2expr {
namespace {

load::Model load_for_its_types(const std::string& path) try {
  return load::load_file(path);
} catch (const Error& error) {
  fail(ErrorKind::Unsupported, "cannot tell the types of the outputs of another model: {}", error.what());
}

[[noreturn]] void refuse_undeclared(const std::string& path, const load::ValueInfo& output) {
  fail(ErrorKind::Unsupported, "{} does not declare the type and the sizes of its output {:?}", path,
       output.name);
}

/// A symbolic size is that of the tensor which feeds an input with the same symbol.
std::optional<std::int64_t> size_of(const std::string& symbol, const load::Graph& graph,
                                    const std::function<ir::Type(const std::string&)>& input_type) {
  for (const load::ValueInfo& input : graph.inputs) {
    if (symbol.empty() || !input.shape) continue;
    const auto axis = std::ranges::find(*input.shape, symbol, &load::DeclaredSize::symbol);
    if (axis == input.shape->end()) continue;
    const Shape fed = input_type(input.name).shape();
    if (fed.size() == input.shape->size()) return fed[axis - input.shape->begin()];
  }
  return std::nullopt;
}

}  // namespace

app::OnnxOutput find_onnx_output(const std::string& path, const app::OnnxModel& model,
                                 const std::string& output,
                                 const std::function<ir::Type(const std::string& input)>& input_type) {
  const load::Model loaded = load_for_its_types(path);
  const auto found = std::ranges::find_if(loaded.graph.outputs, [&](const load::ValueInfo& value) {
    const auto renamed = model.outputs.find(value.name);
    return output.empty() ||
           output == (renamed != model.outputs.end() ? renamed->second : vespa::onnx_name(value.name));
  });
  if (found == loaded.graph.outputs.end())
    fail(ErrorKind::BadExpression, "onnx-model '{}' has no output '{}'", model.name, output);
  const load::ValueInfo& value = *found;
  if (!value.element_type || !value.shape) refuse_undeclared(path, value);
  Shape shape;
  for (const load::DeclaredSize& declared : *value.shape) {
    const std::optional<std::int64_t> size =
        declared.size ? declared.size : size_of(declared.symbol, loaded.graph, input_type);
    if (!size) refuse_undeclared(path, value);
    shape.push_back(*size);
  }
  app::OnnxOutput result{value.name, ir::Type::positional(graph::vespa_cells(*value.element_type), shape)};
  for (const load::ValueInfo& input : loaded.graph.inputs) {
    if (!loaded.graph.initializers.contains(input.name)) result.inputs.push_back(input.name);
  }
  return result;
}

}  // namespace onnx2expr
