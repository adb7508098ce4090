#include "api/migrate/called_models.hpp"

#include <ranges>

#include "io/files.hpp"
#include "onnx/load/file.hpp"
#include "onnx2expr/trainers.hpp"
#include "tensor/fail.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::migration {

app::OnnxModel CalledModels::block_of(const app::ModelName& model, const app::Profile& profile) const {
  const std::string in_models = "models/" + model.name;
  if (model.kind != app::ModelName::Kind::Onnx) return {.file = in_models};
  const std::string name = model.is_path ? vespa::onnx_name(model.name) : model.name;
  if (profile.onnx_models.contains(name)) return profile.onnx_models.at(name);
  if (!model.is_path) fail(ErrorKind::BadOption, "profile '{}' has no onnx-model of this name", profile.name);
  return {.name = name, .file = io::exists_in(application_, model.name) ? model.name : in_models};
}

std::expected<Ports, Error> CalledModels::read(const app::ModelName& model, const std::string& file) const
    try {
  if (!io::exists_in(application_, file)) fail(ErrorKind::Io, "the application has no file {}", file);
  const std::string path = io::path_in(application_, file);
  if (!model.is_forest()) {
    load::Graph graph = load::load_file(path).graph;
    return Ports{std::move(graph.inputs), std::move(graph.outputs)};
  }
  const VespaImport imported = vespa_import(path);
  Ports ports{.departures = imported.departures};
  for (const std::string& feature : imported.features) ports.inputs.push_back({feature});
  return ports;
} catch (const Error& error) {
  return std::unexpected(error);
}

const Ports& CalledModels::ports_of(const app::ModelName& model, const std::string& file) {
  const auto [entry, is_new] = ports_.try_emplace({model.is_forest(), file});
  if (is_new) entry->second = read(model, file);
  if (!entry->second) throw Error(entry->second.error());
  return *entry->second;
}

std::vector<std::string> CalledModels::features_of(const app::ModelName& model, const app::Profile& profile) {
  std::vector<std::string> features;
  try {
    const app::OnnxModel block = block_of(model, profile);
    features.append_range(std::views::values(block.inputs));
    for (const load::ValueInfo& input : ports_of(model, block.file).inputs)
      features.push_back(feature_for(input.name, model, block));
  } catch (const Error&) {
    return features;  // The model's row has the error.
  }
  return features;
}

std::string feature_for(const std::string& input, const app::ModelName& model, const app::OnnxModel& block) {
  if (block.inputs.contains(input)) return block.inputs.at(input);
  return model.is_forest() ? input : vespa::onnx_name(input);
}

}  // namespace onnx2expr::migration
