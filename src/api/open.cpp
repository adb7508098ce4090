#include <algorithm>
#include <filesystem>
#include <utility>

#include "api/memory.hpp"
#include "api/onnx_outputs.hpp"
#include "api/state.hpp"
#include "app/resolve.hpp"
#include "io/files.hpp"
#include "io/system.hpp"
#include "package/later_changes.hpp"
#include "package/read_back.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr {
namespace {

using State = Program::State;

struct ProfileName {
  std::string schema;
  std::string profile;

  std::string qualified() const { return schema + "." + profile; }
};

/// The scope of a profile that we write, which may name parents that are yet to be written.
app::Scope scope_of(const app::Application& application, const RankProfile& ours,
                    const app::Profile& written) {
  return {.application = &application,
          .schema = ours.schema,
          .profile = application.with_inherited(written),
          .phase = ours.phase,
          .has_unseen_parents = !application.ancestors_of(written).missing.empty()};
}

std::vector<ProfileName> profiles_in(const app::Application& application, const std::string& name) {
  std::vector<std::string> schemas = application.schema_names();
  // A fault in another schema is no reason to refuse this one.
  const std::string named = name.substr(0, name.find('.'));
  if (name.contains('.') && std::ranges::contains(schemas, named)) schemas = {named};
  std::vector<ProfileName> profiles;
  for (const std::string& schema : schemas) {
    for (const std::string& profile : application.profile_names(schema))
      profiles.push_back({schema, profile});
  }
  return profiles;
}

ProfileName find_profile(const app::Application& application, const std::string& name,
                         const std::vector<std::string>& models) {
  std::vector<ProfileName> matches;
  std::vector<std::string> choices = models;
  for (const ProfileName& profile : profiles_in(application, name)) {
    const bool is_built_in = profile.profile == "default" || profile.profile == "unranked";
    if (name.empty() ? !is_built_in : name == profile.profile || name == profile.qualified())
      matches.push_back(profile);
    if (!is_built_in && !std::ranges::contains(models, profile.qualified()))
      choices.push_back(profile.qualified());
  }
  if (matches.size() == 1) return matches.front();
  if (choices.empty()) {
    fail(ErrorKind::Io,
         "expected an application with a rank profile in {}; write one with `onnx2expr compile MODEL -o DIR`",
         application.directory());
  }
  fail(ErrorKind::BadOption, "{} holds {}; choose one of {} with --name{}", application.directory(),
       matches.empty() ? text("no model or profile {:?}", name) : "several profiles", quoted_names(choices),
       matches.empty() ? did_you_mean(name, choices) : "");
}

/// The profile may be one of ours, or inherit some. Returns their stored fields.
std::vector<RankProfile::Stored> check_models_in(const app::Profile& profile,
                                                 const app::Application& application, State& state) {
  std::vector<RankProfile::Stored> stored;
  for (const std::string& name : package::model_names(application.directory())) {
    std::string prefix = name.substr(name.find('.') + 1) + "_";
    std::ranges::replace(prefix, '-', '_');
    const auto first = profile.functions.lower_bound(prefix);
    if (!name.starts_with(profile.schema + ".") || first == profile.functions.end() ||
        !first->first.starts_with(prefix))
      continue;
    for (const RankProfile& model : package::read_manifests(application.directory(), name)) {
      state.notes.append_range(package::check_later_changes(model, application.directory()));
      stored.append_range(model.stored);
    }
  }
  return stored;
}

/// The last phase, unless that is a global phase in a profile with no match features: the container reranks
/// only hits that have some. Deployment adds one for each rank feature and each call with arguments in that
/// phase.
Phase ranking_phase(app::Scope scope) try {
  scope.phase = scope.profile.last_phase();
  if (scope.phase != Phase::Global || scope.profile.settings.contains("match-features")) return scope.phase;
  const Phase earlier =
      scope.profile.setting(Phase::Second, "expression") != nullptr ? Phase::Second : Phase::First;
  scope.wants_values = false;
  ir::Pool pool;
  app::Resolver resolver(pool, std::move(scope));
  const ir::Expr score = resolver.phase();
  const auto is_from_content_node = [](std::string_view name) {
    return !name.starts_with("query(") && !name.starts_with("constant(") && name != "relevanceScore";
  };
  const bool has_match_features =
      std::ranges::any_of(resolver.leaves(std::span(&score, 1)), is_from_content_node,
                          [](const app::Leaf* leaf) { return std::string_view(leaf->node.name()); }) ||
      std::ranges::any_of(resolver.calls(),
                          [](const ir::Function& call) { return call.name_hint.contains('('); });
  return has_match_features ? Phase::Global : earlier;
} catch (const Error&) {
  return Phase::Global;  // Whoever reads that phase reports the fault.
}

/// A phase of any profile, as a program whose inputs are the leaves.
void read_profile(const app::Application& application, const ProfileName& name, std::optional<Phase> phase,
                  State& state) {
  app::Scope scope{.application = &application,
                   .schema = name.schema,
                   .profile = application.profile(name.schema, name.profile)};
  scope.phase = phase ? *phase : ranking_phase(scope);
  scope.find_onnx_output = find_onnx_output;
  scope.runs_models = true;
  if (!phase && scope.phase != scope.profile.last_phase()) {
    state.notes.push_back(
        text("Vespa skips the global phase of '{}', which reads nothing of a document", name.profile));
  }
  const std::vector<RankProfile::Stored> stored = check_models_in(scope.profile, application, state);
  ir::Program program;
  app::Resolver resolver(*program.pool, scope);
  program.score = resolver.phase();
  program.functions = resolver.calls();
  program.calls = resolver.models();

  const app::Setting* expression = scope.profile.setting(scope.phase, "expression");
  state.profile = {
      .model = name.profile,
      .name = name.profile,
      .phase = scope.phase,
      .schema = name.schema,
      .score = expression != nullptr ? std::string(trimmed(expression->span.text())) : "nativeRank"};
  state.profile.properties = scope.profile.rank_properties;
  for (const app::Leaf* leaf : resolver.leaves(program.results())) {
    const auto gives_leaf = [&](const ir::Call& call) {
      return std::ranges::contains(call.results, leaf->node, &ir::Call::Port::value);
    };
    if (std::ranges::any_of(program.calls, gives_leaf)) continue;
    const RankProfile::Input& input = state.profile.inputs.emplace_back(io::input_of(*leaf));
    program.inputs.emplace_back(io::numeric_input_of(*leaf)).element_type = input.element_type;
    state.profile.onnx_inputs.push_back(input.onnx);
  }
  state.set_shipped(program);
  io::Signature signature(state.profile, std::move(scope));
  signature.mark_stored(stored);
  state.set_signature(std::move(signature));
}

std::unique_ptr<State> as_fed(const app::Application& application, RankProfile profile, ir::Program program) {
  for (const ir::Stored& field : std::exchange(program.stored, {})) {
    const app::Leaf leaf{.node = field.attribute};
    profile.inputs.push_back(io::input_of(leaf));
    program.inputs.push_back(io::numeric_input_of(leaf));
  }
  program.retrieval.reset();
  io::Signature signature = signature_in(application, profile);
  signature.add_functions_of(program);
  signature.mark_stored(profile.stored);
  auto state = std::make_unique<State>();
  state->profile = std::move(profile);
  state->set_signature(std::move(signature));
  state->set_shipped(program);
  return state;
}

/// The model's own phase is scored from its manifest, which also knows the model's inputs and outputs.
void read_model(const app::Application& application, const std::string& name, std::optional<Phase> phase,
                State& state) {
  package::StoredModel stored = package::read_package(application.directory(), name);
  const RankProfile& model = stored.profile;
  state.run.inputs = std::move(stored.files);
  if (model.stateless && phase) fail(ErrorKind::BadOption, "a stateless model has no phase to choose");

  std::optional<io::Signature> signature;
  std::optional<ProfileName> other;
  try {
    const auto* profiles = model.stateless ? nullptr : &application.schema(model.schema).profiles;
    if (profiles != nullptr && profiles->contains(model.name)) {
      const app::Scope scope = scope_of(application, model, profiles->at(model.name));
      const bool ranks = !model.score.empty() && !model.functions_only;
      const Phase scored = phase ? *phase : ranking_phase(scope);
      if (!ranks && profiles->contains(model.model) && name.ends_with(model.model)) {
        other = {model.schema, model.model};
      } else if (ranks ? scored != model.phase : phase.has_value()) {
        other = {model.schema, model.name};
        if (!phase && scored > model.phase) {
          state.notes.push_back(
              text("'{}' inherits a {} phase, which gives the score; --phase {} gives the model's own",
                   model.name, to_string(scored), to_string(model.phase)));
        }
      } else {
        signature.emplace(model, scope);
      }
    }
  } catch (const Error& error) {
    if (phase.value_or(model.phase) != model.phase) throw;
    signature.emplace(model).refuse_feeds(error.what());
  }
  if (other && state.notes.empty()) return read_profile(application, *other, phase, state);
  if (other)
    return in_context(std::string(state.notes.front()),
                      [&] { read_profile(application, *other, phase, state); });
  state.notes.append_range(package::check_later_changes(model, application.directory()));
  if (signature && signature->reason_to_refuse_feeds().empty() && !model.stored.empty())
    state.as_fed = as_fed(application, model, stored.program);
  if (!signature) signature.emplace(model);
  signature->add_functions_of(stored.program);
  state.set_signature(std::move(*signature));
  state.profile = std::move(stored.profile);
  state.set_shipped(stored.program);
}

}  // namespace

io::Signature signature_in(const app::Application& application, const RankProfile& model) {
  const std::map<std::string, app::Profile>& profiles = application.schema(model.schema).profiles;
  if (!profiles.contains(model.name)) return io::Signature(model);
  return io::Signature(model, scope_of(application, model, profiles.at(model.name)));
}

const io::Signature& State::signature() const {
  std::call_once(signature_once_, [&] {
    // A schema that is about to be written anew says nothing of the fields.
    const bool joins_application =
        compilation && compilation->options.package && !profile.stateless &&
        (!profile.inherits.empty() || !compilation->options.package->schema.empty() ||
         std::ranges::any_of(profile.fields, &RankProfile::Source::is_declared));
    if (joins_application) {
      const app::Application application(compilation->options.package->directory);
      signature_.emplace(
          profile, scope_of(application, profile,
                            {.name = profile.name, .schema = profile.schema, .parents = profile.inherits}));
    } else {
      signature_.emplace(profile,
                         app::Scope{.phase = profile.phase, .has_unseen_parents = !profile.inherits.empty()});
    }
    signature_->add_functions_of(shipped().program);
  });
  return signature_.value();
}

void State::set_signature(io::Signature signature) {
  std::call_once(signature_once_, [&] { signature_ = std::move(signature); });
}

Program open_package(const std::string& directory, const std::string& name, std::optional<Phase> phase) {
  return within_memory(directory, [&] {
    const io::Descriptor lock = io::lock_for_reading(directory);
    const app::Application application(directory);
    const auto state = std::make_shared<State>();
    if (package::model_names(directory, name).empty()) {
      read_profile(application, find_profile(application, name, package::model_names(directory)), phase,
                   *state);
    } else {
      read_model(application, name, phase, *state);
    }
    state->directory = std::filesystem::absolute(directory);
    std::vector<std::string>& files = state->run.inputs;
    for (const std::string& file : application.files_read()) files.push_back(io::path_in(directory, file));
    for (std::string& file : files) file = std::filesystem::absolute(file);
    return Program(state);
  });
}

}  // namespace onnx2expr
