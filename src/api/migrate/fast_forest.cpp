#include "api/migrate/fast_forest.hpp"

#include <algorithm>

#include "package/application.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::migration {
namespace {

/// Compiled trees shield themselves from FastForest, unless it is exact for them.
bool would_be_rounded(const Use& use) { return !use.compiled && use.family->model.is_forest(); }

/// Vespa takes rank properties from only one parent.
bool gets_other_properties(const Member& heir, const Member& host, std::span<const Use> all) {
  return &heir != &host && std::ranges::any_of(heir.parents, [&](const Member* parent) {
    const auto sets_one = [&](const Use& use) {
      return wants_fast_forest(use) && parent->lineage.contains(&use.host());
    };
    return !parent->lineage.contains(&host) &&
           (!parent->whole.rank_properties.empty() || std::ranges::any_of(all, sets_one));
  });
}

}  // namespace

std::optional<bool> chosen_fast_forest(const Member& member) {
  const auto found = member.whole.rank_properties.find(package::kFastForestProperty);
  return found == member.whole.rank_properties.end() ? std::nullopt : std::optional(found->second == "true");
}

bool wants_fast_forest(const Use& use) {
  return use.compiled && use.compiled->properties.contains(package::kFastForestProperty);
}

std::string fast_forest_obstacle(const Use& use, std::span<const Use> all) {
  if (chosen_fast_forest(use.host())) return "";
  for (const Member* heir : use.host().heirs) {
    const std::string& name = heir->whole.name;
    if (gets_other_properties(*heir, use.host(), all))
      return text("profile '{}' inherits rank properties from another parent", name);
    if (chosen_fast_forest(*heir)) continue;
    if (heir->may_run_own_forest) return text("it would round what may be a forest in profile '{}'", name);
    for (const Use& other : all) {
      const bool runs =
          std::ranges::contains(other.members, heir) && heir->stage_of(other.family->model) != Stage::Nowhere;
      if (runs && would_be_rounded(other))
        return text("it would round {} in profile '{}'", other.row.model, name);
    }
  }
  return "";
}

}  // namespace onnx2expr::migration
