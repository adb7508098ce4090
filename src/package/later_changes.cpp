#include "package/later_changes.hpp"

#include <algorithm>
#include <map>

#include "package/application.hpp"
#include "package/hidden_names.hpp"
#include "package/read_back.hpp"
#include "tensor/fail.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::package {
namespace {

/// Far quicker than reading the model, and seldom true.
bool mentions_hidden_name(const RankProfile& manifest, const Application& application) {
  if (application.hidden_indices.empty() && application.hidden_calls.empty()) return false;
  return std::ranges::any_of(manifest.functions, [&](const RankProfile::Function& function) {
    return std::ranges::any_of(vespa::mentions_in(function.expression), [&](const vespa::Mention& mention) {
      return (mention.is_call ? application.hidden_calls : application.hidden_indices).contains(mention.word);
    });
  });
}

void require_names_apart(const RankProfile& manifest, const std::string& directory,
                         const Application& application) {
  const StoredModel stored = read_package(directory, text("{}.{}", manifest.schema, manifest.model));
  std::map<std::string, ir::Expr> values;
  for (const auto& [name, value] : stored.program.functions) values[name] = value;
  vespa::Emitted written{.profile = {.schema = manifest.schema}};
  for (const RankProfile::Function& function : manifest.functions) {
    if (!values.contains(function.name)) continue;
    written.profile.functions.push_back(function);
    written.values.push_back(values.at(function.name));
  }
  require_no_hidden_name(written, application);
}

}  // namespace

std::vector<std::string> check_later_changes(const RankProfile& manifest, const std::string& directory) {
  if (manifest.stateless) return {};
  Application application;
  try {
    application =
        read_application({.name = manifest.model, .phase = manifest.phase, .inherits = manifest.inherits},
                         {.directory = directory, .schema = manifest.schema}, manifest.name);
  } catch (const Error& error) {
    return {text("the profiles around '{}' could not be checked: {}", manifest.name, error.what())};
  }
  if (mentions_hidden_name(manifest, application)) require_names_apart(manifest, directory, application);
  if (!manifest.properties.contains(kFastForestProperty) || application.profile_with_forest.empty())
    return {};
  return {
      text("profile '{}' may hold a forest, whose inputs and thresholds Vespa would round to float, since "
           "'{}' turns FastForest on. `onnx2expr compile -o {} --name {}.{}` turns it off",
           application.profile_with_forest, manifest.name, directory, manifest.schema, manifest.model)};
}

}  // namespace onnx2expr::package
