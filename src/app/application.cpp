#include "app/application.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "app/declarations.hpp"
#include "app/inheritance.hpp"
#include "app/limits.hpp"
#include "io/files.hpp"
#include "ir/words.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::app {
namespace {

/// A schema in the older folder hides one of the same name in the newer.
constexpr std::array kSchemaFolders{"searchdefinitions", "schemas"};

/// As Vespa defines it in each schema.
constexpr std::string_view kUnranked = R"(rank-profile unranked {
  first-phase {
    expression: 0
    keep-rank-count: 0
  }
  second-phase { rerank-count: 0 }
  ignore-default-rank-features
})";

void require_few_generations(std::size_t count, std::string_view name) {
  if (count > limits::kGenerations)
    fail(ErrorKind::Limit, "'{}' is more than {} generations below another", name, limits::kGenerations);
}

}  // namespace

Application::Application(std::string directory, Ignored is_ignored)
    : directory_(std::move(directory)), is_ignored_(std::move(is_ignored)) {}

std::vector<std::string> Application::files_in(const std::string& folder, std::string_view extension,
                                               bool at_any_depth) const {
  if (directory_.empty()) return {};
  std::vector<std::string> files = io::list_files(directory_, folder, extension);
  std::erase_if(files, [&](const std::string& path) {
    const bool is_deeper = path.find('/', folder.size() + 1) != std::string::npos;
    // Editors leave hidden copies.
    return (is_deeper && !at_any_depth) || io::stem_of(path).starts_with('.') ||
           (is_ignored_ && is_ignored_(path));
  });
  return files;
}

std::shared_ptr<const SourceFile> Application::read(const std::string& path) const {
  const auto file = std::make_shared<SourceFile>(path);
  io::content_in(directory_, path)([&](std::string_view piece) {
    if (file->text.size() + piece.size() > limits::kSourceBytes)
      fail(ErrorKind::Limit, "{} is past the limit of {} bytes", path, limits::kSourceBytes);
    file->text += piece;
  });
  files_read_.push_back(path);
  return file;
}

std::string Application::read_constant(const std::string& path) const {
  files_read_.push_back(path);
  return io::read_from(directory_, path);
}

std::vector<std::string> Application::schema_names() const {
  std::set<std::string> names;
  for (const char* folder : kSchemaFolders) {
    for (const std::string& file : files_in(folder, ".sd", false)) names.insert(io::stem_of(file));
  }
  return {names.begin(), names.end()};
}

std::string Application::schema_file(const std::string& name) const {
  if (directory_.empty() || !ir::is_identifier(name)) return "";
  for (const char* folder : kSchemaFolders) {
    std::string path = text("{}/{}.sd", folder, name);
    if (io::exists_in(directory_, path) && !(is_ignored_ && is_ignored_(path))) return path;
  }
  return "";
}

const Schema& Application::schema(const std::string& name) const {
  if (const auto found = schemas_.find(name); found != schemas_.end()) return found->second;
  require_few_generations(being_read_.size(), name);
  being_read_.push_back(name);
  try {
    const Schema& schema = schemas_[name] = read_schema(name);
    being_read_.pop_back();
    return schema;
  } catch (const Error&) {
    being_read_.pop_back();
    throw;
  }
}

Schema Application::read_schema(const std::string& name) const {
  Schema result{.name = name, .file = schema_file(name)};
  if (!result.file.empty()) {
    declare_schema(
        result, read(result.file), [&](const std::string& other, const Span& asked_at) -> const Schema& {
          if (std::ranges::contains(being_read_, other))
            fail(ErrorKind::BadData, "{}: '{}' inherits or imports from itself", asked_at.where(), other);
          if (schema_file(other).empty()) {
            fail(ErrorKind::BadData, "{}: the application has no schema '{}'{}", asked_at.where(), other,
                 did_you_mean(other, schema_names()));
          }
          return schema(other);
        });
  }
  for (const std::string folder : kSchemaFolders) {
    if (!ir::is_identifier(name)) break;
    for (const std::string& file : files_in(folder + "/" + name, ".profile", folder == "schemas"))
      add_profiles(result, profiles_in(name, read(file)));
  }
  result.profiles.emplace("default", Profile{.name = "default", .schema = name});
  Profile unranked = profiles_in(name, std::make_shared<SourceFile>("Vespa", std::string(kUnranked))).front();
  unranked.span = {};
  result.profiles.emplace("unranked", std::move(unranked));
  return result;
}

const Profile& Application::add_profile(const std::string& schema_name, SourceFile file) {
  const std::vector<Profile> profiles =
      profiles_in(schema_name, std::make_shared<SourceFile>(std::move(file)));
  schema(schema_name);
  merged_.clear();
  return schemas_.at(schema_name).profiles[profiles.at(0).name] = profiles.at(0);
}

std::vector<std::string> Application::profile_names(const std::string& schema_name) const {
  std::set<std::string> names;
  for (std::string owner = schema_name; !owner.empty(); owner = schema(owner).parent) {
    for (const auto& [name, profile] : schema(owner).profiles) names.insert(name);
  }
  return {names.begin(), names.end()};
}

Profile Application::profile(const std::string& schema_name, const std::string& name) const {
  for (std::string owner = schema_name; !owner.empty(); owner = schema(owner).parent) {
    const std::map<std::string, Profile>& profiles = schema(owner).profiles;
    if (profiles.contains(name)) {
      if (const Ancestry ancestry = ancestors_of(profiles.at(name)); !ancestry.missing.empty()) {
        fail(ErrorKind::BadData, "{}: profile '{}' inherits '{}', which schema '{}' lacks",
             profiles.at(name).span.where(), name, ancestry.missing.front(), owner);
      }
      return with_inherited(profiles.at(name));
    }
  }
  fail(ErrorKind::BadOption, "schema '{}' has no profile '{}'; it has {}", schema_name, name,
       names_to_choose(name, profile_names(schema_name)));
}

/// Vespa looks in the child's schema, and then in those of the documents that it inherits, depth first. A
/// profile that names itself means one of theirs.
const Profile* Application::parent_of(const Profile& child, const std::string& name) const {
  std::set<std::string> seen;
  for (std::vector<std::string> next{child.schema}; !next.empty();) {
    const Schema& owner = schema(next.back());
    next.pop_back();
    if (!seen.insert(owner.name).second) continue;
    const bool is_itself = owner.name == child.schema && name == child.name;
    if (!is_itself && owner.profiles.contains(name)) return &owner.profiles.at(name);
    next.insert(next.end(), owner.document_parents.rbegin(), owner.document_parents.rend());
  }
  return nullptr;
}

Application::Ancestry Application::ancestors_of(const Profile& profile) const {
  Ancestry ancestry{.profiles = {&profile}};
  std::set<const Profile*> seen{&profile};
  for (std::size_t next = 0; next < ancestry.profiles.size(); ++next) {
    const Profile& child = *ancestry.profiles[next];
    for (const std::string& name : child.parents) {
      const Profile* parent = parent_of(child, name);
      if (parent == nullptr && !std::ranges::contains(ancestry.missing, name))
        ancestry.missing.push_back(name);
      if (parent != nullptr && seen.insert(parent).second) ancestry.profiles.push_back(parent);
    }
  }
  ancestry.profiles.erase(ancestry.profiles.begin());
  return ancestry;
}

Profile Application::with_inherited(const Profile& profile) const {
  std::vector<const Profile*> heirs;
  return merged(profile, heirs);
}

Profile Application::merged(const Profile& profile, std::vector<const Profile*>& heirs) const {
  if (std::ranges::contains(heirs, &profile))
    fail(ErrorKind::BadOption, "{}: profile '{}' inherits itself", profile.span.where(), profile.name);
  require_few_generations(heirs.size(), profile.name);
  heirs.push_back(&profile);
  std::vector<const Profile*> parents;
  for (const std::string& name : profile.parents) {
    const Profile* parent = parent_of(profile, name);
    if (parent == nullptr) continue;
    if (!merged_.contains(parent)) merged_.emplace(parent, merged(*parent, heirs));
    parents.push_back(&merged_.at(parent));
  }
  heirs.pop_back();
  return inherit(profile, schema(profile.schema), parents);
}

const QueryProfiles& Application::query_profiles() const {
  if (query_profiles_) return *query_profiles_;
  std::vector<std::shared_ptr<const SourceFile>> files;
  for (const char* folder : {"search/query-profiles", "search/query-profiles/types"}) {
    for (const std::string& path : files_in(folder, ".xml", false)) files.push_back(read(path));
  }
  return query_profiles_.emplace(read_query_profiles(files));
}

Span Application::expression_text(const Span& expression) const {
  constexpr std::string_view kMarker = "file:";
  if (!expression.text().starts_with(kMarker)) return expression;
  std::string name(trimmed(expression.text().substr(kMarker.size())));
  if (!name.ends_with(".expression")) name += ".expression";
  const bool is_older =
      !io::exists_in(directory_, "schemas/" + name) && io::exists_in(directory_, "searchdefinitions/" + name);
  const std::shared_ptr<const SourceFile> file = read((is_older ? "searchdefinitions/" : "schemas/") + name);
  return {file, 0, file->text.size()};
}

}  // namespace onnx2expr::app
