#include "api/migrate/rewrite.hpp"

#include <algorithm>
#include <ranges>

#include "api/migrate/blocks.hpp"
#include "api/migrate/fast_forest.hpp"
#include "io/files.hpp"
#include "package/application.hpp"
#include "package/model_files.hpp"
#include "package/writing/ledger.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::migration {
namespace {

/// Leaves room for a number within the limit on a name.
constexpr std::size_t kLongestStem = 56;

/// The text between a profile's braces.
std::string body_of(const RankProfile& profile) {
  const std::string whole = profile.text();
  const std::size_t first = whole.find('\n') + 1;
  return whole.substr(first, whole.rfind('}') - first);
}

class Rewriter {
 public:
  Rewriter(Tree& tree, Prefixes& prefixes) : tree_(tree), prefixes_(prefixes) {}

  void add_family(std::span<const Use> uses) {
    if (std::ranges::none_of(uses, [](const Use& use) { return use.compiled.has_value(); })) return;
    const Family& family = *uses.front().family;
    for (const Use& use : uses) {
      if (use.compiled) add_model(use);
    }
    // Where profiles differ, each overrides a function that stands between the calls and its own text.
    const bool is_direct = uses.size() == 1;
    vespa::NameTable names(is_direct ? "" : prefixes_.take(family.model));
    std::map<std::string, std::string> functions;
    for (const Site& site : family.sites) {
      std::string& function = functions[site.output];
      if (function.empty() && is_direct) function = uses.front().function_for(site.output);
      if (function.empty()) function = names.take(site.output.empty() ? "output" : site.output);
      edits_[site.span.file->path].push_back({site.span.begin, site.span.end, function});
    }
    for (const Use& use : uses) {
      for (const Member* member : use.members) add_calls(use, *member, functions, is_direct);
    }
  }

  void finish() {
    for (auto& [member, block] : blocks_) {
      if (with_fast_forest_.contains(member))
        block.body +=
            "\n" + body_of({.functions_only = true, .properties = {{package::kFastForestProperty, "true"}}});
      edits_[member->written->span.file->path].push_back(insertion_of(block, member->written->span));
    }
    tree_.apply(edits_);
  }

 private:
  void append(const Member& member, const RankProfile& part) {
    std::string& body = blocks_[&member].body;
    body.append(body.empty() ? "" : "\n").append(body_of(part));
  }

  void add_model(const Use& use) {
    RankProfile profile = use.compiled.value();
    // The host reads these already, and several models may share its one property.
    profile.query_inputs.clear();
    profile.properties.clear();
    append(use.host(), profile);
    if (wants_fast_forest(use) && !chosen_fast_forest(use.host())) with_fast_forest_.insert(&use.host());
    for (const auto& [path, content] : package::model_files(use.compiled.value())) {
      const auto [file, is_new] = tree_.files.try_emplace(path, "", content);
      if (!is_new &&
          package::file_checksum(path, content) != package::file_checksum(path, tree_.content(path)))
        fail(ErrorKind::Io, "the application has a file of its own at {}; move it", path);
    }
  }

  void add_calls(const Use& use, const Member& member, const std::map<std::string, std::string>& functions,
                 bool is_direct) {
    std::map<std::string, std::string> calls = calls_in(*use.family, member);
    for (const Member* parent : member.parents) {
      if (&member == &use.host()) break;
      for (const auto& [output, call] : calls_in(*use.family, *parent)) calls.erase(output);
    }
    for (const auto& [output, call] : calls) {
      const std::string& function = functions.at(output);
      blocks_[&member].calls.emplace(function, call);
      if (is_direct) continue;
      append(
          member,
          {.functions_only = true,
           .functions = {{.name = function, .expression = use.compiled ? use.function_for(output) : call}}});
    }
  }

  Tree& tree_;
  Prefixes& prefixes_;
  Edits edits_;
  std::map<const Member*, Block> blocks_;
  std::set<const Member*> with_fast_forest_;
};

}  // namespace

Prefixes::Prefixes(const Tree& tree) {
  for (const std::string& path : tree.sources()) {
    const std::string source = lower_case(tree.text(path));
    for (const std::string_view word : app::identifiers_in(source)) words_.emplace(word);
  }
}

std::string Prefixes::take(const app::ModelName& model) {
  const std::string stem = profile_name_from(io::stem_of(model.name)).substr(0, kLongestStem);
  // If a shorter name is its start, only a number in the first word sets it apart.
  const bool is_shadowed = std::ranges::any_of(
      taken_, [&](const std::string& other) { return lower_case(stem).starts_with(other); });
  const std::size_t place = is_shadowed ? stem.find('_') : stem.size();
  for (int number = 1;; ++number) {
    std::string name = stem;
    if (number > 1) name.insert(place, std::to_string(number));
    const std::string prefix = lower_case(name) + "_";
    const auto word = words_.lower_bound(prefix);
    const auto overlaps = [&](const std::string& other) {
      return other.starts_with(prefix) || prefix.starts_with(other);
    };
    if ((word != words_.end() && word->starts_with(prefix)) || std::ranges::any_of(taken_, overlaps))
      continue;
    taken_.insert(prefix);
    return name;
  }
}

void rewrite(Tree& tree, std::span<const Use> uses, Prefixes& prefixes) {
  Rewriter rewriter(tree, prefixes);
  const auto in_one_family = [](const Use& first, const Use& next) { return first.family == next.family; };
  for (const auto family : uses | std::views::chunk_by(in_one_family)) rewriter.add_family(family);
  rewriter.finish();
}

}  // namespace onnx2expr::migration
