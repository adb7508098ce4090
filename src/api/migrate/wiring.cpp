#include "api/migrate/wiring.hpp"

#include <algorithm>
#include <set>

#include "api/onnx_outputs.hpp"
#include "onnx2expr/trainers.hpp"
#include "tensor/context.hpp"
#include "tensor/fail.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::migration {
namespace {

using Source = Wiring::Source;

Source source_of(std::string feature, app::Resolver& resolver, const app::Profile& profile) {
  const std::optional<vespa::Reference> reference = vespa::reference_in(feature);
  if (reference && reference->name == "rankingExpression" && reference->arguments.size() == 1)
    feature = std::string(reference->arguments.front());
  const ir::Expr value = resolver.expression(feature);
  const app::Leaf* leaf = resolver.leaf(value);
  const auto function = profile.functions.find(feature);
  const bool is_inline = function != profile.functions.end() && function->second.is_inline;
  return {.feature = feature,
          .type = value.type(),
          .is_string = leaf != nullptr && (leaf->field.holds_strings() || leaf->input.type == "string"),
          .uses_document = value.uses_document(),
          .is_pasted = is_inline ? !value.is(ir::Kind::Feature) : value.is(ir::Kind::Number)};
}

void require_fit(const load::ValueInfo& input, const Source& source) {
  const bool is_number =
      input.element_type && (is_floating(*input.element_type) || is_integer(*input.element_type));
  if (!is_number || input.element_type == ElementType::Bool)
    fail(ErrorKind::Unsupported, "onnx() cannot feed its input {:?}, which holds no numbers", input.name);
  if (source.type.is_dense() && (!input.shape || std::ssize(*input.shape) == source.type.rank())) return;
  fail(ErrorKind::BadOption, "onnx() cannot feed its input {:?} from {}, which is a {}", input.name,
       source.feature, to_string(source.type));
}

/// Vespa converts each cell as a cast in C does.
std::string converted(const Source& source, ElementType element) {
  const ir::CellType cell = source.type.cell();
  const auto cast_to = [&](ir::CellType wanted) {
    if (cell == wanted || source.type.is_scalar()) return source.feature;
    return text("cell_cast({}, {})", source.feature, to_string(wanted));
  };
  if (is_integer(element) && cell != ir::CellType::Int8) {
    return text("map({}, f(onnx_cell)(if(onnx_cell < 0, ceil(onnx_cell), floor(onnx_cell))))",
                cast_to(ir::CellType::Double));
  }
  if (element == ElementType::Int8) return source.feature;
  if (element == ElementType::BFloat16) return cast_to(ir::CellType::BFloat16);
  if (element == ElementType::Double || is_integer(element)) return cast_to(ir::CellType::Double);
  return cell == ir::CellType::BFloat16 ? source.feature : cast_to(ir::CellType::Float);
}

}  // namespace

app::Scope Wirings::scope_of(const app::Profile& profile) const {
  // The second phase knows all the features that a content node has.
  return {.application = &application_,
          .schema = profile.schema,
          .profile = application_.profile(profile.schema, profile.name),
          .phase = Phase::Second,
          .wants_values = false,
          .find_onnx_output = find_onnx_output};
}

void Wirings::read(const app::ModelName& model, const app::Profile& profile, Wiring& wiring) const {
  const app::OnnxModel block = models_.block_of(model, profile);
  wiring.file = block.file + block.uri;
  wiring.runs_on_gpu = block.runs_on_gpu;
  if (model.kind == app::ModelName::Kind::Converted)
    fail(ErrorKind::Unsupported, "onnx_vespa() is Vespa's own conversion to expressions, with other types");
  if (!block.uri.empty()) fail(ErrorKind::Unsupported, "its file is remote");

  const Ports& ports = models_.ports_of(model, wiring.file);
  wiring.departures = ports.departures;
  for (const load::ValueInfo& output : ports.outputs) {
    const auto renamed = block.outputs.find(output.name);
    wiring.outputs[renamed != block.outputs.end() ? renamed->second : vespa::onnx_name(output.name)] =
        output.name;
    wiring.outputs.emplace("", output.name);
  }
  const app::Scope scope = scope_of(profile);
  ir::Pool pool;
  app::Resolver resolver(pool, scope);
  for (const load::ValueInfo& input : ports.inputs) {
    const std::string feature = feature_for(input.name, model, block);
    const Source& source = wiring.sources[input.name] =
        in_context(text("its input {:?} in profile '{}'", input.name, profile.name),
                   [&] { return source_of(feature, resolver, scope.profile); });
    if (!model.is_forest()) require_fit(input, source);
  }
}

Wiring Wirings::of(const app::ModelName& model, const app::Profile& profile) const {
  Wiring wiring;
  try {
    read(model, profile, wiring);
  } catch (const Error& error) {
    wiring.obstacle = error.what();
  }
  return wiring;
}

bool Wirings::keeps_types(const Wiring& wiring, const app::Profile& profile) const try {
  ir::Pool pool;
  app::Resolver resolver(pool, scope_of(profile));
  return std::ranges::all_of(wiring.sources, [&](const auto& entry) {
    return resolver.expression(entry.second.feature).type() == entry.second.type;
  });
} catch (const Error&) {
  return false;
}

ModelOptions Wirings::options_for(const app::ModelName& model, const Wiring& wiring) const {
  ModelOptions options;
  if (model.is_forest()) {
    options.trainer.prediction = Prediction::AsVespa;
    return options;
  }
  std::set<std::string> bound;
  for (const load::ValueInfo& input : models_.ports_of(model, wiring.file).inputs) {
    const Source& source = wiring.sources.at(input.name);
    std::string feature = converted(source, input.element_type.value());
    // No two inputs may have the same text.
    while (!bound.insert(feature).second) feature = text("({})", feature);
    options.inputs[input.name] = {feature};
    options.shapes[input.name] = source.type.shape();
  }
  return options;
}

}  // namespace onnx2expr::migration
