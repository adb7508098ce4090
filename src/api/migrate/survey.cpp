#include "api/migrate/survey.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "package/application.hpp"

namespace onnx2expr::migration {
namespace {

/// What an expression refers to.
struct Text {
  std::set<std::string> identifiers;
  std::vector<Site> sites;
  bool may_be_forest = false;
};

class Texts {
 public:
  explicit Texts(const app::Application& application) : application_(application) {}

  const Text& of(const app::Span& written) {
    const auto [entry, is_new] = texts_.try_emplace({written.file.get(), written.begin});
    if (is_new) entry->second = read(application_.expression_text(written));
    return entry->second;
  }

 private:
  static Text read(const app::Span& span) {
    Text result;
    std::string own(span.text());
    for (const std::string_view word : app::identifiers_in(span.text())) result.identifiers.emplace(word);
    for (const app::ModelCall& call : app::model_calls_in(span.text())) {
      const auto offset = static_cast<std::size_t>(call.written.data() - span.text().data());
      const std::size_t begin = span.begin + offset;
      result.sites.push_back({{span.file, begin, begin + call.written.size()}, call.model, call.output});
      own.replace(offset, call.written.size(), call.written.size(), '0');
    }
    result.may_be_forest = package::may_hold_forest(own);
    return result;
  }

  const app::Application& application_;
  std::map<std::pair<const app::SourceFile*, std::size_t>, Text> texts_;
};

/// Follows the calls from a profile's phases and lists of features.
class Walk {
 public:
  Walk(Member& member, Texts& texts, CalledModels& models)
      : member_(member), profile_(member.whole), texts_(texts), models_(models) {}

  void run() && {
    for (const auto& [phase, stage] :
         {std::pair(Phase::First, Stage::FirstPhase), std::pair(Phase::Second, Stage::SecondPhase),
          std::pair(Phase::Global, Stage::Container)}) {
      if (const app::Setting* expression = profile_.setting(phase, "expression"))
        read(expression->span, stage);
    }
    for (const char* list : {"match-features", "summary-features", "rank-features"}) {
      const std::string features = listed(list);
      for (const std::string_view word : app::identifiers_in(features))
        reach(std::string(word), Stage::Features);
      for (const app::ModelCall& call : app::model_calls_in(features)) member_.listed.insert(call.model);
    }
    while (!waiting_.empty()) {
      const auto [function, stage] = waiting_.back();
      waiting_.pop_back();
      read(function->expression, stage);
    }
  }

 private:
  std::string listed(const std::string& list) const {
    return profile_.settings.contains(list) ? "\n" + profile_.settings.at(list).value : "";
  }

  void read(const app::Span& expression, Stage stage) {
    const Text& found = texts_.of(expression);
    member_.may_run_own_forest |= found.may_be_forest;
    for (const std::string& word : found.identifiers) reach(word, stage);
    for (const Site& site : found.sites) {
      member_.stages[site.model] = std::max(member_.stages[site.model], stage);
      for (const std::string& source : models_.features_of(site.model, profile_)) {
        for (const std::string_view word : app::identifiers_in(source)) reach(std::string(word), stage);
      }
    }
  }

  void reach(const std::string& name, Stage stage) {
    const auto found = profile_.functions.find(name);
    if (found == profile_.functions.end()) return;
    const app::Function& function = found->second;
    // The content nodes compute these for a global phase.
    const bool is_sent = !function.parameters.empty() || matched_.contains("\n" + name + "\n") ||
                         matched_.contains("\n" + name + "()\n");
    if (stage == Stage::Container && is_sent && !function.is_inline) stage = Stage::Features;
    if (seen_.emplace(&function, stage).second) waiting_.emplace_back(&function, stage);
  }

  Member& member_;
  const app::Profile& profile_;
  Texts& texts_;
  CalledModels& models_;
  std::string matched_ = listed("match-features");
  std::set<std::pair<const app::Function*, Stage>> seen_;
  std::vector<std::pair<const app::Function*, Stage>> waiting_;
};

std::vector<Site> own_sites(const app::Profile& profile, Texts& texts) {
  std::vector<Site> sites;
  for (const auto& [name, function] : profile.functions) {
    for (const Site& site : texts.of(function.expression).sites)
      sites.emplace_back(site).parameters = function.parameters;
  }
  for (const auto& [keyword, setting] : profile.settings) {
    if (keyword.ends_with(" expression")) sites.append_range(texts.of(setting.span).sites);
  }
  return sites;
}

/// A profile has more ancestors than any of its parents.
std::vector<const app::Profile*> parents_first(const app::Application& application) {
  std::multimap<std::size_t, const app::Profile*> by_ancestors;
  for (const std::string& schema : application.schema_names()) {
    for (const auto& [name, profile] : application.schema(schema).profiles)
      by_ancestors.emplace(application.ancestors_of(profile).profiles.size(), &profile);
  }
  return std::ranges::to<std::vector>(std::views::values(by_ancestors));
}

bool are_related(const Family& first, const Family& second) {
  const auto same_place = [](const Site& a, const Site& b) {
    return a.span.file->path == b.span.file->path && a.span.begin == b.span.begin;
  };
  return first.model == second.model &&
         (std::ranges::contains(first.members, second.members.front()) ||
          std::ranges::find_first_of(first.sites, second.sites, same_place) != first.sites.end());
}

/// `added` holds the calls of one profile, which comes after all that are in `families`.
void join(std::vector<Family>& families, Family added) {
  const auto related = std::ranges::stable_partition(
      families, [&](const Family& earlier) { return !are_related(earlier, added); });
  for (const Family& earlier : related) {
    added.sites.insert_range(added.sites.begin(), earlier.sites);
    added.members.append_range(earlier.members);
  }
  families.erase(related.begin(), related.end());
  // The members lie in one vector, parents first.
  added.members = std::ranges::to<std::vector>(std::set(std::from_range, added.members));
  families.push_back(std::move(added));
}

}  // namespace

Stage Member::stage_of(const app::ModelName& model) const {
  return stages.contains(model) ? stages.at(model) : Stage::Nowhere;
}

Survey::Survey(const app::Application& application, CalledModels& models) {
  const std::vector<const app::Profile*> profiles = parents_first(application);
  members_.resize(profiles.size());
  std::map<const app::Profile*, Member*> by_profile;
  Texts texts(application);
  for (auto [member, profile] : std::views::zip(members_, profiles)) {
    member = {.written = profile,
              .whole = application.profile(profile->schema, profile->name),
              .lineage = {&member},
              .sites = own_sites(*profile, texts)};
    by_profile[profile] = &member;
    for (const std::string& name : profile->parents) {
      member.parents.push_back(by_profile.at(application.parent_of(*profile, name)));
      member.lineage.insert_range(member.parents.back()->lineage);
    }
    for (const Member* ancestor : member.lineage) by_profile.at(ancestor->written)->heirs.push_back(&member);
    Walk(member, texts, models).run();
  }
  for (const Member& member : members_) {
    std::map<app::ModelName, std::vector<Site>> by_model;
    for (const Site& site : member.sites) by_model[site.model].push_back(site);
    for (auto& [model, sites] : by_model) join(families_, {model, std::move(sites), member.heirs});
  }
}

}  // namespace onnx2expr::migration
