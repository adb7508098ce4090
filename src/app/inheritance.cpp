#include "app/inheritance.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "tensor/fail.hpp"

namespace onnx2expr::app {
namespace {

using Parents = std::span<const Profile* const>;

[[noreturn]] void refuse(const Profile& child, const Profile& first, const Profile& second,
                         std::string_view what) {
  fail(ErrorKind::BadOption,
       "Vespa refuses profile '{}', since it gets {} from both of its parents '{}' ({}) and '{}' ({}). "
       "Inherit "
       "only one of them, or let one inherit the other",
       child.name, what, first.name, first.span.where(), second.name, second.span.where());
}

/// Adds the parents' entries that the child lacks. `conflict` names what is wrong if two parents have a key.
template <class Entry, class Conflict>
void inherit_entries(Profile& child, Parents parents, std::map<std::string, Entry> Profile::* entries,
                     const Conflict& conflict) {
  std::map<std::string, Entry> inherited;
  for (const Profile* parent : parents) {
    for (const auto& [key, entry] : parent->*entries) {
      const auto [earlier, is_new] = inherited.emplace(key, entry);
      const std::string what = is_new ? "" : conflict(key, earlier->second, entry);
      if (what.empty()) continue;
      const auto has_key = [&](const Profile* other) { return (other->*entries).contains(key); };
      refuse(child, **std::ranges::find_if(parents, has_key), *parent, what);
    }
  }
  (child.*entries).merge(inherited);
}

/// Even one and the same definition may not come by two ways.
auto always(std::string_view kind) {
  return
      [kind](const std::string& name, const auto&, const auto&) { return text("the {} '{}'", kind, name); };
}

void inherit_properties(Profile& child, Parents parents) {
  const Profile* giver = nullptr;
  for (const Profile* parent : parents) {
    if (parent->rank_properties.empty()) continue;
    if (giver != nullptr && giver->rank_properties != parent->rank_properties)
      refuse(child, *giver, *parent, "rank-properties");
    giver = parent;
  }
  if (giver != nullptr)
    child.rank_properties.insert(giver->rank_properties.begin(), giver->rank_properties.end());
}

/// Each list becomes sorted lines, so that equal sets have equal values.
void join_feature_lists(Profile& child, Parents parents) {
  for (auto& [keyword, setting] : child.settings) {
    if (!keyword.ends_with("-features") || keyword.starts_with("ignore")) continue;
    std::string lines = setting.value;
    const auto listed = child.feature_list_parents.find(keyword);
    for (const Profile* parent : parents) {
      const bool is_listed =
          listed != child.feature_list_parents.end() && std::ranges::contains(listed->second, parent->name);
      if (is_listed && parent->settings.contains(keyword)) lines += parent->settings.at(keyword).value;
    }
    std::set<std::string> features;
    for (const auto line : std::views::split(lines, '\n')) features.emplace(std::string_view(line));
    features.erase("");
    setting.value.clear();
    for (const std::string& feature : features) setting.value += feature + "\n";
  }
}

}  // namespace

Profile inherit(Profile profile, const Schema& schema, Parents parents) {
  profile.constants.insert(schema.constants.begin(), schema.constants.end());
  profile.onnx_models.insert(schema.onnx_models.begin(), schema.onnx_models.end());
  inherit_entries(profile, parents, &Profile::functions, always("function"));
  inherit_entries(profile, parents, &Profile::constants, always("constant"));
  inherit_entries(profile, parents, &Profile::onnx_models, always("onnx-model"));
  inherit_entries(
      profile, parents, &Profile::inputs, [](const std::string& name, const Value& a, const Value& b) {
        return a.type == b.type && a.literal == b.literal ? ""
                                                          : text("different declarations of query({})", name);
      });
  inherit_properties(profile, parents);
  join_feature_lists(profile, parents);
  inherit_entries(
      profile, parents, &Profile::settings, [&](const std::string& key, const Setting& a, const Setting& b) {
        const bool is_of_field = key.starts_with("weight ") || key.starts_with("rank-type ");
        const bool is_no_list = key.ends_with("-features") && (a.value.empty() || b.value.empty());
        const bool agree = is_no_list || (a.value.empty() ? a.span == b.span : a.value == b.value);
        return !is_of_field && (agree || profile.settings.contains(key)) ? "" : text("`{}`", key);
      });
  return profile;
}

}  // namespace onnx2expr::app
