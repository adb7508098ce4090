#include "api/migrate/uses.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "api/migrate/fast_forest.hpp"
#include "ir/words.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::migration {
namespace {

/// In the order of Stage.
constexpr std::array kStageNames{"", "features", "second phase", "first phase", "global phase"};

bool in_same_engine(Stage first, Stage second) {
  return (first == Stage::Container) == (second == Stage::Container);
}

/// Vespa refuses a profile that gets one function by two ways.
std::string inheritance_obstacle(const Family& family) {
  const auto is_member = [&](const Member* profile) {
    return std::ranges::contains(family.members, profile);
  };
  for (const Member* member : family.members) {
    if (std::ranges::count_if(member->parents, is_member) < 2) continue;
    return text("profile '{}' would get its functions from two parents, which Vespa refuses",
                member->whole.name);
  }
  return "";
}

/// Deployment pastes a forest into the function that calls it, where a parameter hides any other name.
std::string parameter_obstacle(const Use& use) {
  std::set<std::string_view> names{use.family->model.name};
  for (const auto& [input, source] : use.wiring.sources) {
    if (use.family->model.is_forest()) names.insert_range(app::identifiers_in(source.feature));
  }
  for (const Site& site : use.family->sites) {
    for (const std::string& parameter : site.parameters) {
      if (names.contains(parameter))
        return text("{}: it depends on the function's parameter '{}'", site.span.where(), parameter);
    }
  }
  return "";
}

std::string output_obstacle(const Use& use) {
  if (use.family->model.is_forest() || use.wiring.outputs.empty()) return "";
  for (const Member* member : use.members) {
    for (const auto& [output, call] : calls_in(*use.family, *member)) {
      if (!use.wiring.outputs.contains(output)) return text("{} has no output '{}'", use.wiring.file, output);
    }
  }
  return "";
}

/// Each heir gets the compiled text, and Vespa checks its types there even if nothing calls it.
std::string own_obstacle(const Use& use, const Wirings& wirings) {
  if (!use.wiring.obstacle.empty()) return use.wiring.obstacle;
  if (use.stage == Stage::Nowhere) return "no phase and no list of features runs it";
  if (use.stage == Stage::Container && use.wiring.runs_on_gpu) return "it asks for a GPU";
  for (const Member* member : use.members) {
    if (use.family->model.is_forest() && use.stage != Stage::Container && chosen_fast_forest(*member) == true)
      return text("profile '{}' turns FastForest on itself, so it may be as fast already",
                  member->whole.name);
  }
  for (const Member* heir : use.host().heirs) {
    if (!std::ranges::contains(use.members, heir) && !wirings.keeps_types(use.wiring, heir->whole))
      return text("profile '{}' inherits it, and gives an input another type", heir->whole.name);
  }
  return "";
}

MigratedModel row_of(const Use& use) {
  const app::ModelName& model = use.family->model;
  MigratedModel row{.model = model.text(),
                    .file = use.wiring.file,
                    .schema = use.host().whole.schema,
                    .phase = kStageNames[static_cast<std::size_t>(use.stage)],
                    .departures = use.wiring.departures};
  for (const Member* member : use.members) {
    const app::Profile& profile = member->whole;
    if (member->stage_of(model) == Stage::Nowhere) continue;
    row.profiles.push_back(profile.schema == row.schema ? profile.name : profile.schema + "." + profile.name);
  }
  if (row.profiles.empty()) row.profiles = {use.host().whole.name};
  return row;
}

}  // namespace

const std::string& Use::function_for(const std::string& output) const {
  const std::vector<RankProfile::Output>& outputs = compiled.value().outputs;
  if (family->model.is_forest()) return compiled->score;
  return std::ranges::find(outputs, wiring.outputs.at(output), &RankProfile::Output::onnx)->function;
}

void Use::leave(std::string reason) {
  compiled.reset();
  row.is_moved = false;
  row.reason = std::move(reason);
  row.notes.clear();
  row.verification.clear();
}

std::vector<Use> uses_of(const Family& family, const Wirings& wirings) {
  std::vector<Use> uses;
  std::map<const Member*, std::size_t> use_of;
  for (const Member* member : family.members) {
    Wiring wiring = wirings.of(family.model, member->whole);
    const Stage stage = member->stage_of(family.model);
    const auto parent =
        std::ranges::find_if(member->parents, [&](auto* one) { return use_of.contains(one); });
    const Use* inherited = parent == member->parents.end() ? nullptr : &uses[use_of.at(*parent)];
    const bool fits =
        inherited != nullptr && inherited->wiring == wiring &&
        (std::min(stage, inherited->stage) == Stage::Nowhere || in_same_engine(stage, inherited->stage));
    use_of[member] = fits ? use_of.at(*parent) : uses.size();
    Use& use =
        fits ? uses[use_of[member]] : uses.emplace_back(Use{.family = &family, .wiring = std::move(wiring)});
    use.members.push_back(member);
    use.stage = std::max(use.stage, stage);
  }
  std::string shared = inheritance_obstacle(family);
  for (const Use& use : uses) {
    if (shared.empty()) shared = parameter_obstacle(use);
    if (shared.empty()) shared = output_obstacle(use);
  }
  for (Use& use : uses) {
    use.row = row_of(use);
    use.row.reason = shared.empty() ? own_obstacle(use, wirings) : shared;
  }
  return uses;
}

std::map<std::string, std::string> calls_in(const Family& family, const Member& member) {
  std::map<std::string, std::string> calls;
  for (const Member* ancestor : member.lineage) {
    for (const Site& site : ancestor->sites) {
      if (site.model != family.model) continue;
      std::string& call = calls[site.output] = family.model.text();
      if (ir::is_identifier(site.output)) {
        call += "." + site.output;
      } else if (!site.output.empty()) {
        call.insert(call.size() - 1, text(", \"{}\"", site.output));
      }
    }
  }
  return calls;
}

}  // namespace onnx2expr::migration
