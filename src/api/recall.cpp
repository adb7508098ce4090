#include "api/recall.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>
#include <set>

#include "io/checksum.hpp"
#include "io/files.hpp"
#include "onnx/load/trainers/booster.hpp"
#include "onnx2expr/escape.hpp"
#include "package/manifest.hpp"
#include "package/paths.hpp"
#include "package/read_back.hpp"
#include "package/writing/origin.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/names.hpp"

namespace onnx2expr {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

constexpr std::int64_t kLargestRecordedPin = 4096;
constexpr std::size_t kLongestShown = 60;
constexpr std::size_t kMostShown = 12;

/// The options that say how a model is wired.
struct Wiring {
  ModelOptions model;
  ProfileOptions profile;
  PackageOptions package;
};

/// The earliest manifests have no recipe, but show what feeds each input.
void add_shown_bindings(const RankProfile& profile, ModelOptions& options) {
  for (const RankProfile::Input& input : profile.inputs) {
    if (input.features.size() != 1 || !vespa::is_feature_name(input.features.front())) {
      options.features[input.onnx] = input.features;
      continue;
    }
    const bool has_own_type = input.type == "double" || input.type.starts_with("tensor(d0[") ||
                              input.type.starts_with("tensor<float>(d0[");
    if (!has_own_type || input.features.front() != text("attribute({})", input.onnx))
      options.inputs[input.onnx] = {.feature = input.features.front(),
                                    .type = has_own_type ? "" : input.type};
  }
}

bool has_own_schema(const RankProfile& profile) {
  return profile.stateless || profile.schema == package::own_schema(profile.model);
}

Wiring wiring_of(const RankProfile& profile) {
  Wiring wiring{.profile = {.phase = profile.phase,
                            .rerank_count = profile.rerank_count,
                            .inherits = profile.inherits,
                            .functions_only = profile.functions_only,
                            .match_inputs = !profile.matched_inputs.empty()}};
  if (profile.recipe) {
    wiring.model = profile.recipe->model;
    wiring.package = {.schema = profile.recipe->schema, .constants = profile.recipe->constants};
    return wiring;
  }
  if (!profile.stateless) add_shown_bindings(profile, wiring.model);
  if (!has_own_schema(profile)) wiring.package.schema = profile.schema;
  return wiring;
}

std::string joined(const Texts& items, std::string_view separator = ",") {
  return items | std::views::join_with(separator) | std::ranges::to<std::string>();
}

std::string cells_of(const Tensor& pin) {
  Texts cells;
  for (std::int64_t cell = 0; cell < pin.size(); ++cell) {
    const bool is_text = pin.element_type() == ElementType::String;
    cells.push_back(is_text ? pin.cells<std::string>()[cell] : text("{}", pin.at(cell)));
  }
  return joined(cells);
}

/// Each option that is not at its default, as it is typed, by its name and that of the input that it is for.
std::map<std::string, std::string> spelled(const Wiring& wiring) {
  std::map<std::string, std::string> options;
  const auto add = [&](const std::string& option, const std::string& value) {
    if (!value.empty()) options[option] = text("{} {}", option, value);
  };
  const auto add_for = [&](std::string_view option, const std::string& name, const std::string& value) {
    options[text("{} {}", option, as_utf8(name))] = text("{} {}={}", option, as_utf8(name), value);
  };
  const auto& [model, profile, package] = wiring;
  for (const auto& [name, size] : model.dims) add_for("--dim", name, std::to_string(size));
  for (const auto& [name, shape] : model.shapes) add_for("--shape", name, to_string(shape));
  for (const auto& [name, pin] : model.pins) add_for("--pin", name, cells_of(pin));
  for (const auto& [name, to] : model.inputs)
    add_for("--input", name, to.type.empty() ? to.feature : text("{}:{}", to.feature, to.type));
  for (const auto& [name, columns] : model.features) add_for("--features", name, joined(columns));
  add("--score", model.score);
  add("--match-feature", joined(model.match_features));
  add("--store", joined(model.store, " --store "));
  if (model.retrieve) options["--retrieve"] = "--retrieve";
  add("--phase", profile.phase == Phase::First ? "" : std::string(to_string(profile.phase)));
  add("--rerank-count", profile.rerank_count == 0 ? "" : std::to_string(profile.rerank_count));
  add("--inherits", joined(profile.inherits));
  add("--schema", package.schema);
  add("--constants",
      package.constants == ConstantFormat::Json ? "" : std::string(to_string(package.constants)));
  if (profile.functions_only) options["--functions-only"] = "--functions-only";
  if (profile.match_inputs) options["--match-inputs"] = "--match-inputs";
  add("--onnx", model.onnx == OnnxUse::Never ? "never" : "");
  const TrainerOptions& trainer = model.trainer;
  if (trainer.prediction != Prediction::Trainer)
    options["--prediction"] = text("--{}", to_string(trainer.prediction));
  add("--objective", trainer.objective);
  add("--base-score", trainer.base_score ? text("{}", *trainer.base_score) : "");
  add("--missing", trainer.missing ? text("{}", *trainer.missing) : "");
  add("--categorical", joined(trainer.categorical));
  if (!model.optimize) options["-O0"] = "-O0";
  return options;
}

std::string shown(const std::string& option) {
  return text("`{}`",
              option.size() <= kLongestShown ? option : as_utf8(option.substr(0, kLongestShown)) + "...");
}

std::string listed(const Texts& items) {
  const std::string first = joined(items | std::views::take(kMostShown) | std::ranges::to<Texts>(), ", ");
  return items.size() <= kMostShown ? first : text("{} and {} more", first, items.size() - kMostShown);
}

std::string note_on_kept(const Texts& options) {
  return text("kept from the last compile: {}. `--forget OPTION` drops one", listed(options));
}

class Forgotten {
 public:
  explicit Forgotten(const Texts& options) : options_(options) {
    const Texts known{
        "all",          "as-vespa",       "base-score", "categorical", "constants",     "dim",
        "features",     "functions-only", "inherits",   "input",       "match-feature", "match-inputs",
        "missing",      "objective",      "onnx",       "phase",       "pin",           "raw",
        "rerank-count", "retrieve",       "schema",     "score",       "shape",         "store"};
    for (const std::string& option : options) {
      if (!std::ranges::contains(known, option)) {
        fail(ErrorKind::BadOption, "--forget takes one of {}, not '{}'{}", joined(known, ", "), option,
             did_you_mean(option, known));
      }
    }
  }

  bool has(std::string_view option) const {
    return std::ranges::contains(options_, option) || std::ranges::contains(options_, "all");
  }

  /// Gives an option that is at its default its earlier value.
  template <class Value>
  void fill(std::string_view option, Value& value, const Value& earlier) const {
    if (value == Value() && !has(option)) value = earlier;
  }

 private:
  const Texts& options_;
};

/// The model that this run replaces. Without `--schema`, that may be one of this name in any schema.
std::optional<RankProfile> replaced_model(const CompileOptions& options, const PackageOptions& package,
                                          const Forgotten& forgotten) {
  const package::Paths paths = package::Paths::of(options.profile, package);
  std::vector<RankProfile> namesakes;
  try {
    namesakes = package::read_manifests(package.directory, paths.model);
  } catch (const Error& error) {
    if (!forgotten.has("all"))
      fail(error.kind(), "{}. Its options cannot be kept; give them again, with --forget all", error.what());
  }
  const auto in_place = std::ranges::find(namesakes, paths.schema, &RankProfile::schema);
  if (in_place != namesakes.end()) return std::move(*in_place);
  std::erase_if(namesakes, [](const RankProfile& profile) { return profile.stateless; });
  if (options.profile.stateless || !package.schema.empty() || forgotten.has("schema") || namesakes.empty())
    return std::nullopt;
  if (namesakes.size() == 1) return std::move(namesakes.front());
  Texts schemas;
  for (const RankProfile& profile : namesakes) schemas.push_back(profile.schema);
  fail(ErrorKind::BadOption, "{} has a model named '{}' in each of the schemas {}; choose one with --schema",
       package.directory, paths.model, quoted_names(schemas));
}

/// Writing refuses such a model, with better advice than the other one's options would give.
bool is_another_model(const RankProfile& earlier, const package::Run& run, const std::string& directory) {
  if (run.is_named || !earlier.recipe || earlier.recipe->file.empty()) return false;
  return !package::leads_to(earlier.recipe->file, run.model_file, directory);
}

bool is_bound(const ModelOptions& options, const std::string& input) {
  return options.inputs.contains(input) || options.features.contains(input) || options.pins.contains(input);
}

/// Options for inputs and dimensions that the model no longer has are dropped.
void fill_bindings(const load::Graph& graph, const RankProfile& earlier, const ModelOptions& recorded,
                   const Forgotten& forgotten, ModelOptions& options) {
  const auto fill = [&](std::string_view option, auto& values, const auto& before, const std::string& name) {
    const auto found = before.find(as_utf8(name));
    if (found != before.end() && !forgotten.has(option)) values.emplace(name, found->second);
  };
  for (const load::ValueInfo& input : graph.inputs) {
    for (const load::DeclaredSize& size : input.shape.value_or(std::vector<load::DeclaredSize>()))
      fill("dim", options.dims, recorded.dims, size.symbol);
    fill("shape", options.shapes, recorded.shapes, input.name);
    if (is_bound(options, input.name)) continue;
    fill("input", options.inputs, recorded.inputs, input.name);
    fill("features", options.features, recorded.features, input.name);
    fill("pin", options.pins, recorded.pins, input.name);
    if (earlier.recipe && std::ranges::contains(earlier.recipe->large_pins, as_utf8(input.name)) &&
        !forgotten.has("pin")) {
      fail(ErrorKind::BadOption,
           "input '{}' was pinned to more cells than a manifest records. Give its --pin again, or --forget "
           "pin",
           input.name);
    }
  }
}

/// Options that the file has no use for are dropped, since it may be in another format than before.
void fill_trainer(const trainers::Booster& booster, const TrainerOptions& recorded,
                  const Forgotten& forgotten, TrainerOptions& options) {
  forgotten.fill(to_string(recorded.prediction), options.prediction, recorded.prediction);
  if (!booster.pandas_categories.empty())
    forgotten.fill("categorical", options.categorical, recorded.categorical);
  if (!booster.is_lightgbm()) forgotten.fill("missing", options.missing, recorded.missing);
  if (booster.format != trainers::Format::XgboostDump || options.prediction == Prediction::AsVespa) return;
  forgotten.fill("objective", options.objective, recorded.objective);
  forgotten.fill("base-score", options.base_score, recorded.base_score);
}

/// An exporter may rename an input. It would then read an attribute, and no longer what it was bound to.
void require_no_renamed_input(const load::Graph& graph, const RankProfile& earlier,
                              const ModelOptions& recorded, const ModelOptions& options) {
  std::set<std::string> gone(earlier.onnx_inputs.begin(), earlier.onnx_inputs.end());
  Texts unbound;
  for (const load::ValueInfo& input : graph.inputs) {
    if (gone.erase(as_utf8(input.name)) == 0 && !is_bound(options, input.name)) unbound.push_back(input.name);
  }
  std::erase_if(gone, [&](const std::string& input) { return !is_bound(recorded, input); });
  if (gone.empty() || unbound.empty()) return;
  fail(
      ErrorKind::BadOption,
      "the last compile of '{}' bound {}, which this model lacks, and nothing binds its new {}. Give --input "
      "or --features for what is new, or --forget input",
      earlier.model, quoted_names({gone.begin(), gone.end()}), quoted_names(unbound));
}

/// Whether a manifest with no recipe hints at options that it does not show.
bool may_hide_options(const RankProfile& earlier, const ModelOptions& now) {
  const bool had_choice = earlier.outputs.size() != 1 || cell_count(earlier.outputs.front().shape) != 1;
  return (!earlier.score.empty() && had_choice && now.score.empty()) ||
         (!earlier.match_features.empty() && now.match_features.empty()) ||
         (earlier.inputs.size() < earlier.onnx_inputs.size() && now.pins.empty());
}

RecordedModel recorded(const RankProfile& manifest, const std::string& directory) {
  const bool has_file = manifest.recipe && !manifest.recipe->file.empty();
  const fs::path file = has_file ? (fs::path(directory) / manifest.recipe->file).lexically_normal() : "";
  return {.name = manifest.model, .schema = manifest.schema, .file = file};
}

}  // namespace

Recall::Recall(const load::Model& source, const package::Run& run, CompileOptions& options) {
  if (!options.package) return;
  PackageOptions& package = *options.package;
  const Forgotten forgotten(package.forget);
  earlier_ = replaced_model(options, package, forgotten);
  if (earlier_ && is_another_model(*earlier_, run, package.directory)) earlier_.reset();
  if (!earlier_) return;

  const Wiring recorded = wiring_of(*earlier_);
  ModelOptions& model = options.model;
  ProfileOptions& profile = options.profile;
  keep(options, [&] {
    if (source.booster) fill_trainer(*source.booster, recorded.model.trainer, forgotten, model.trainer);
    forgotten.fill("score", model.score, recorded.model.score);
    forgotten.fill("match-feature", model.match_features, recorded.model.match_features);
    forgotten.fill("store", model.store, recorded.model.store);
    if (!model.store.empty()) forgotten.fill("retrieve", model.retrieve, recorded.model.retrieve);
    forgotten.fill("onnx", model.onnx, recorded.model.onnx);
    forgotten.fill("phase", profile.phase, recorded.profile.phase);
    forgotten.fill("inherits", profile.inherits, recorded.profile.inherits);
    forgotten.fill("functions-only", profile.functions_only, recorded.profile.functions_only);
    forgotten.fill("match-inputs", profile.match_inputs, recorded.profile.match_inputs);
    if (profile.phase != Phase::First && !profile.functions_only)
      forgotten.fill("rerank-count", profile.rerank_count, recorded.profile.rerank_count);
    forgotten.fill("schema", package.schema, recorded.package.schema);
    forgotten.fill("constants", package.constants, recorded.package.constants);
  });
}

void Recall::fill_inputs(const load::Graph& graph, CompileOptions& options) {
  if (!earlier_) return;
  const ModelOptions recorded = wiring_of(*earlier_).model;
  const Forgotten forgotten(options.package.value().forget);
  keep(options, [&] { fill_bindings(graph, *earlier_, recorded, forgotten, options.model); });
  if (earlier_->recipe && !forgotten.has("input"))
    require_no_renamed_input(graph, *earlier_, recorded, options.model);
}

void Recall::keep(CompileOptions& options, const std::function<void()>& fill) {
  const auto now = [&] { return spelled({options.model, options.profile, options.package.value()}); };
  const std::map<std::string, std::string> given = now();
  fill();
  for (const auto& [key, option] : now()) {
    if (!given.contains(key)) kept_.push_back(shown(option));
  }
  std::ranges::sort(kept_);
}

void Recall::explaining(const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& error) {
    if (kept_.empty()) throw;
    fail(error.kind(), "{}\nNote: {}", error.what(), note_on_kept(kept_));
  }
}

std::vector<std::string> Recall::notes(const RankProfile& compiled) const {
  if (!earlier_) return {};
  Texts notes;
  if (!kept_.empty()) notes.push_back(note_on_kept(kept_));
  const Wiring wiring = wiring_of(compiled);
  std::map<std::string, std::string> before = spelled(wiring_of(*earlier_));
  // The default phase has no option to show.
  if (earlier_->phase != compiled.phase) before.emplace("--phase", "--phase first");
  std::map<std::string, std::string> now = spelled(wiring);
  if (earlier_->phase != compiled.phase) now.emplace("--phase", "--phase first");
  Texts changes;
  for (const auto& [key, option] : now) {
    const auto earlier = before.extract(key);
    if (earlier && earlier.mapped() != option)
      changes.push_back(text("{} replaces {}", shown(option), shown(earlier.mapped())));
    if (!earlier && earlier_->recipe) changes.push_back(shown(option) + " is new");
  }
  for (const auto& [key, option] : before) changes.push_back(shown(option) + " is dropped");
  if (compiled.name != earlier_->name)
    changes.push_back(text("the profile '{}' replaces '{}'", compiled.name, earlier_->name));
  if (!changes.empty()) notes.push_back("changed since the last compile: " + listed(changes));
  if (!earlier_->recipe && may_hide_options(*earlier_, wiring.model)) {
    notes.emplace_back(
        "the release that last compiled this model recorded no --score, --pin or --match-feature. If it had "
        "any, compile once more with them");
  }
  return notes;
}

Recipe recipe_of(const CompileOptions& options, const RankProfile& profile, const package::Run& run,
                 const std::string& checksum) {
  Recipe recipe{.checksum = checksum, .model = options.model};
  for (const auto& [input, pin] : options.model.pins) {
    if (pin.size() <= kLargestRecordedPin) continue;
    recipe.large_pins.push_back(input);
    recipe.model.pins.erase(input);
  }
  if (!options.package) return recipe;
  recipe.schema = options.package->schema;
  recipe.constants = options.package->constants;
  if (!run.model_file.empty() && !checksum.empty())
    recipe.file = package::origin_of(profile, run.model_file, options.package->directory);
  return recipe;
}

std::string checksum_of_files(const std::vector<std::string>& paths) {
  std::error_code error;
  if (!std::ranges::all_of(paths, [&](const std::string& path) { return fs::is_regular_file(path, error); }))
    return "";
  return io::checksum_of([&](const io::Sink& sink) {
    for (const fs::path path : paths) io::content_in(path.parent_path(), path.filename().native())(sink);
  });
}

Program source_of(const RankProfile& manifest, const std::string& directory) {
  const Recipe& recipe = manifest.recipe.value();
  const RecordedModel model = recorded(manifest, directory);
  Program source =
      recompile(directory, model, {.model = {.optimize = recipe.model.optimize}, .verify = false});
  if (source.profile().recipe.value().checksum == recipe.checksum) return source;
  fail(ErrorKind::BadOption,
       "{} has changed since '{}' was compiled from it. Put the earlier file back to verify the package, or "
       "compile "
       "again",
       model.file, model.name);
}

std::vector<RecordedModel> recorded_models(const std::string& directory, const std::string& name) {
  std::vector<RecordedModel> models;
  for (const RankProfile& profile : package::read_manifests(directory, name))
    models.push_back(recorded(profile, directory));
  return models;
}

Program recompile(const std::string& directory, const RecordedModel& model, CompileOptions options) {
  const std::vector<RankProfile> namesakes = package::read_manifests(directory, model.name);
  const auto earlier = std::ranges::find(namesakes, model.schema, &RankProfile::schema);
  if (earlier == namesakes.end())
    fail(ErrorKind::BadOption, "{} holds no model '{}' in schema '{}'", directory, model.name, model.schema);
  if (model.file.empty()) {
    fail(ErrorKind::BadOption,
         "{0} does not record a file for model '{1}'; name one, as in: onnx2expr compile MODEL -o {0} --name "
         "{1}",
         directory, model.name);
  }
  options.profile.name = model.name;
  options.profile.stateless = earlier->stateless;
  PackageOptions& package = options.package ? *options.package : options.package.emplace();
  package.directory = directory;
  package.schema = wiring_of(*earlier).package.schema;
  return compile(model.file, options);
}

}  // namespace onnx2expr
