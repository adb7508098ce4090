#include "package/application.hpp"

#include <algorithm>
#include <ranges>

#include "io/files.hpp"
#include "package/writing/ledger.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::package {
namespace {

using Profiles = std::vector<const app::Profile*>;

/// Those of the schema, and of the documents that it inherits.
Profiles profiles_around(const app::Application& files, const std::string& schema) {
  Profiles profiles;
  std::vector<std::string> schemas{schema};
  for (std::size_t next = 0; next < schemas.size(); ++next) {
    const app::Schema& owner = files.schema(schemas[next]);
    for (const auto& [name, profile] : owner.profiles) profiles.push_back(&profile);
    for (const std::string& parent : owner.document_parents) {
      if (!std::ranges::contains(schemas, parent)) schemas.push_back(parent);
    }
  }
  return profiles;
}

/// Stands for the profile before it is written. It sets all that it may, so that only sure conflicts show.
app::Profile outline_of(const ProfileOptions& options, const std::string& name, const std::string& schema) {
  app::Profile outline{.name = name, .schema = schema, .parents = options.inherits};
  for (const char* keyword : {"expression", "rerank-count"})
    outline.settings[text("{}-phase {}", to_string(options.phase), keyword)] = {};
  outline.settings["match-features"] = {};
  outline.feature_list_parents["match-features"] = options.inherits;
  return outline;
}

class Survey {
 public:
  Survey(const ProfileOptions& options, const PackageOptions& package, const std::string& profile)
      : options_(options), is_whole_(package.schema.empty()), profile_(profile) {
    const Paths paths = Paths::of(options, package);
    const Ledger own_files = Ledger::read(package.directory, paths.ledger_file());
    const bool writes_schema = is_whole_ && may_write_schema(package.directory, paths);
    application_.schema = paths.schema;
    application_.files = std::make_shared<app::Application>(package.directory, [=](const std::string& file) {
      if (file.ends_with(".profile")) return file == paths.profile_file(profile) || own_files.lists(file);
      return writes_schema && file == schema_file(paths.schema);
    });
  }

  Application run() && {
    const std::string& schema = application_.schema;
    application_.schema_file = files().schema(schema).file;
    application_.is_in_sight = is_whole_ || !application_.schema_file.empty();
    if (!application_.is_in_sight) require_no_other_schema();

    const app::Profile outline = outline_of(options_, profile_, schema);
    const app::Application::Ancestry ancestry = files().ancestors_of(outline);
    if (application_.is_in_sight && !ancestry.missing.empty()) refuse_parent(ancestry.missing.front());
    application_.inherited = files().with_inherited(outline);
    application_.unseen_parents = ancestry.missing;
    for (const app::Profile* ancestor : ancestry.profiles) {
      // The schema's file may define Vespa's own profiles anew.
      if (!application_.is_in_sight && !ancestor->span.file)
        application_.unseen_parents.push_back(ancestor->name);
      application_.last_inherited_phase = std::max(application_.last_inherited_phase, ancestor->last_phase());
      look_at_relative(*ancestor);
    }
    for (const auto& [name, function] : application_.inherited.functions) application_.names.insert(name);
    look_at_constants(files().schema(schema).constants);
    application_.names.insert_range(std::views::keys(files().schema(schema).onnx_models));
    for (const app::Profile* profile : profiles_around(files(), schema)) look_at_neighbour(*profile);
    return std::move(application_);
  }

 private:
  const app::Application& files() const { return *application_.files; }

  void require_no_other_schema() const {
    const std::vector<std::string> names = files().schema_names();
    if (names.empty()) return;
    fail(ErrorKind::BadOption, "{} has no schema '{}'; give --schema one of {}", files().directory(),
         application_.schema, names_to_choose(application_.schema, names));
  }

  [[noreturn]] void refuse_parent(const std::string& parent) const {
    const auto& profiles = files().schema(application_.schema).profiles;
    fail(ErrorKind::BadOption, "there is no profile '{}' to inherit{}", parent,
         application_.schema_file.empty()
             ? ". To add the model to a schema of yours, give --schema"
             : did_you_mean(parent, std::ranges::to<std::vector>(std::views::keys(profiles))));
  }

  /// Constants in files share one name space in a schema.
  void look_at_constants(const std::map<std::string, app::Value>& constants) {
    for (const auto& [name, constant] : constants) {
      application_.names.insert(name);
      application_.has_lz4_constants |= constant.file.ends_with(".lz4");
    }
  }

  void look_at_neighbour(const app::Profile& profile) {
    if (profile.span.file) application_.profile_files.emplace(profile.name, profile.span.file->path);
    application_.has_global_phase |= profile.last_phase() == Phase::Global;
    look_at_constants(profile.constants);
    application_.names.insert_range(std::views::keys(profile.onnx_models));
    for (const auto& [name, function] : profile.functions) {
      if (name.ends_with(vespa::kStagesHint)) application_.staged_profile = profile.name;
    }
    const app::Application::Ancestry ancestry = files().ancestors_of(profile);
    const auto is_ours = [&](const std::string& name) {
      return name == options_.name || name == options_.name + "_functions";
    };
    if (std::ranges::none_of(ancestry.missing, is_ours)) return;
    look_at_relative(profile);
    for (const app::Profile* ancestor : ancestry.profiles) look_at_relative(*ancestor);
  }

  /// It is compiled together with our functions.
  void look_at_relative(const app::Profile& profile) {
    if (!relatives_.insert(&profile).second) return;
    bool has_forest = false;
    for (const auto& [name, function] : profile.functions) {
      if (!function.parameters.empty()) application_.hidden_calls.insert(name);
      if (function.is_inline) application_.hidden_indices.insert(name);
      has_forest = has_forest || holds_forest(function.expression, function.is_inline);
    }
    for (const auto& [keyword, setting] : profile.settings)
      has_forest = has_forest || (keyword.ends_with(" expression") && holds_forest(setting.span, false));
    if (has_forest) application_.profile_with_forest = profile.name;
    for (const auto& [name, constant] : profile.constants) {
      if (constant.file.empty()) application_.hidden_indices.insert(name);
    }
  }

  bool holds_forest(const app::Span& written, bool is_inline) const try {
    const app::Span expression = files().expression_text(written);
    // An inline function may be pasted into a sum with others.
    return is_inline ? may_hold_forest(text("{0} + {0}", expression.text()))
                     : may_hold_forest(expression.text());
  } catch (const Error&) {
    // The file may be added before deployment.
    return true;
  }

  const ProfileOptions& options_;
  bool is_whole_;
  std::string profile_;
  std::set<const app::Profile*> relatives_;
  Application application_;
};

}  // namespace

app::Scope Application::scope(Phase phase) const {
  return {.application = files.get(),
          .schema = schema,
          .profile = inherited,
          .phase = phase,
          .has_unseen_parents = !unseen_parents.empty(),
          .wants_values = false};
}

std::string profile_name(const ProfileOptions& options, bool has_score) {
  const bool has_phase = has_score && !options.functions_only;
  return has_phase || options.stateless ? options.name : options.name + "_functions";
}

Application read_application(const ProfileOptions& options, const PackageOptions& package,
                             const std::string& profile) {
  return options.stateless ? Application() : Survey(options, package, profile).run();
}

std::string inheritance_conflict(const RankProfile& profile, const Application& application) try {
  if (!application.files) return "";
  app::Application& files = *application.files;
  const app::Profile& own = files.add_profile(application.schema, {profile.file, profile.text()});
  for (const auto& [name, other] : files.schema(application.schema).profiles) {
    if (&other == &own || std::ranges::contains(files.ancestors_of(other).profiles, &own))
      files.with_inherited(other);
  }
  return "";
} catch (const Error& conflict) {
  return conflict.what();
}

bool may_write_schema(const std::string& directory, const Paths& paths) {
  const std::string file = app::Application(directory).schema_file(paths.schema);
  if (file.empty()) return true;
  const std::string folder = text("{}/{}", kOwnFolder, paths.schema);
  return io::list_files(directory, folder, kLedgerExtension).size() == 1 &&
         Ledger::read(directory, paths.ledger_file()).is_unchanged(directory, file);
}

bool may_hold_forest(std::string_view expression) {
  int conditionals = 0;
  for (const vespa::Mention& mention : vespa::mentions_in(expression)) {
    if (!mention.is_call) continue;
    if (mention.word.starts_with("xgboost") || mention.word == "lightgbm") return true;
    conditionals += static_cast<int>(mention.word == "if" || mention.word == "switch");
  }
  return conditionals >= 2 && expression.contains('+');
}

}  // namespace onnx2expr::package
