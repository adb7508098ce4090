#include "onnx2expr/migrate.hpp"

#include <algorithm>
#include <ranges>

#include "api/memory.hpp"
#include "api/migrate/blocks.hpp"
#include "api/migrate/compiler.hpp"
#include "api/migrate/destination.hpp"
#include "api/migrate/fast_forest.hpp"
#include "api/migrate/rewrite.hpp"
#include "io/files.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr {
namespace migration {
namespace {

void require_application(const std::string& application) {
  if (!app::Application(application).schema_names().empty()) return;
  const bool is_project = !application.empty() && io::exists_in(application, "src/main/application");
  fail(ErrorKind::Io, "expected an application with schemas/*.sd in {:?}{}", application,
       is_project ? "; give its folder src/main/application" : "");
}

void leave_as_asked(std::span<Use> uses, const std::vector<std::string>& asked) {
  std::set<std::string> known;
  for (Use& use : uses) {
    for (const std::string& name : {use.family->model.name, use.row.file}) {
      known.insert(name);
      if (std::ranges::contains(asked, name)) use.leave("you asked for that");
    }
  }
  for (const std::string& name : asked) {
    if (known.contains(name)) continue;
    fail(ErrorKind::BadOption, "--leave names {:?}, but the application calls {}", name,
         names_to_choose(name, {known.begin(), known.end()}));
  }
}

/// A forest that loses FastForest, or is then left, may stand in the way of the next.
void settle_fast_forest(std::span<Use> uses, const Compiler& compiler) {
  for (auto use = uses.begin(); use != uses.end();) {
    const std::string obstacle = wants_fast_forest(*use) ? fast_forest_obstacle(*use, uses) : "";
    if (obstacle.empty()) {
      ++use;
      continue;
    }
    compiler.decide(*use, false);
    use->row.notes.push_back(text("FastForest is left off, since {}.", obstacle));
    use = uses.begin();
  }
}

/// The blocks that no expression calls.
std::vector<MigratedModel> uncalled_models(const Survey& survey) {
  std::map<std::pair<std::string, std::size_t>, MigratedModel> rows;
  const auto place_of = [](const app::OnnxModel& block) {
    return std::pair(block.span.file->path, block.span.begin);
  };
  for (const Member& member : survey.members()) {
    for (const auto& [name, block] : member.whole.onnx_models) {
      const app::ModelName model{.name = name};
      MigratedModel& row =
          rows.try_emplace(place_of(block), MigratedModel{.model = model.text(),
                                                          .file = block.file + block.uri,
                                                          .schema = member.whole.schema,
                                                          .reason = "no expression calls it"})
              .first->second;
      if (member.written->onnx_models.contains(name)) row.profiles = {member.whole.name};
      if (member.listed.contains(model))
        row.reason = "only a list of features calls it, and hits show that name";
    }
  }
  for (const Family& family : survey.families()) {
    for (const Member* member : family.members) {
      const auto block = member->whole.onnx_models.find(family.model.name);
      if (block != member->whole.onnx_models.end()) rows.erase(place_of(block->second));
    }
  }
  return std::ranges::to<std::vector>(std::views::values(rows));
}

Migration run(const std::string& application, const std::string& directory, const MigrateOptions& options) {
  require_application(application);
  check_destination(application, directory);
  const Tree original = Tree::read(application);
  Tree tree = without_blocks(original);
  const View view(tree);
  const app::Application files(view.directory());
  CalledModels models(application);
  const Survey survey(files, models);

  const View masked_view(masked(tree, survey));
  const app::Application masked_files(masked_view.directory());
  const Wirings wirings(masked_files, models);
  std::vector<Use> uses;
  for (const Family& family : survey.families()) uses.append_range(uses_of(family, wirings));
  leave_as_asked(uses, options.leave);

  Prefixes prefixes(tree);
  const Compiler compiler(masked_view, application, survey, wirings, options);
  for (Use& use : uses) {
    if (!use.row.reason.empty()) continue;
    use.name = prefixes.take(use.family->model);
    compiler.decide(use, chosen_fast_forest(use.host()).value_or(true));
  }
  settle_fast_forest(uses, compiler);
  rewrite(tree, uses, prefixes);
  write_tree(tree, original, application, directory);

  Migration migration;
  for (const Use& use : uses) migration.models.push_back(use.row);
  migration.models.append_range(uncalled_models(survey));
  return migration;
}

}  // namespace
}  // namespace migration

Migration migrate(const std::string& application, const std::string& directory,
                  const MigrateOptions& options) {
  return within_memory(application, [&] { return migration::run(application, directory, options); });
}

}  // namespace onnx2expr
