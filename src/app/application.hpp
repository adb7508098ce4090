#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/query_profiles.hpp"
#include "app/schema.hpp"

namespace onnx2expr::app {

/// An application package as Vespa reads it. Each file is read when first needed, so a fault in a schema
/// that nobody asks about is no error. Not for several threads at once.
class Application {
 public:
  /// Files that are left out, by their path from the root.
  using Ignored = std::function<bool(const std::string& path)>;

  /// One with no files.
  Application() = default;
  explicit Application(std::string directory, Ignored is_ignored = {});

  const std::string& directory() const { return directory_; }
  std::vector<std::string> schema_names() const;
  /// Its file in `searchdefinitions/` or else in `schemas/`; empty if there is none.
  std::string schema_file(const std::string& name) const;
  /// One that the application lacks has no `file`.
  const Schema& schema(const std::string& name) const;

  /// Puts in the one profile that the text declares, in place of any of that name.
  const Profile& add_profile(const std::string& schema, SourceFile file);

  /// The profiles that a query can ask of the schema: its own, and those of the schemas that it inherits.
  std::vector<std::string> profile_names(const std::string& schema) const;
  /// The profile with all that it inherits, the schema's constants and models included. Throws if there is
  /// none, or if its parents conflict.
  Profile profile(const std::string& schema, const std::string& name) const;

  struct Ancestry {
    /// Each once, as it is written.
    std::vector<const Profile*> profiles;
    /// The names that lead nowhere.
    std::vector<std::string> missing;
  };
  Ancestry ancestors_of(const Profile& profile) const;
  /// As it is written; null if there is none.
  const Profile* parent_of(const Profile& child, const std::string& name) const;
  /// A profile, which need not be in the application, with all that it inherits from the parents that are.
  Profile with_inherited(const Profile& profile) const;

  const QueryProfiles& query_profiles() const;

  /// The text of an expression, from its file if it names one.
  Span expression_text(const Span& expression) const;
  /// Every file that has been read, from the root.
  const std::vector<std::string>& files_read() const { return files_read_; }
  std::string read_constant(const std::string& path) const;

 private:
  std::shared_ptr<const SourceFile> read(const std::string& path) const;
  Schema read_schema(const std::string& name) const;
  std::vector<std::string> files_in(const std::string& folder, std::string_view extension,
                                    bool at_any_depth) const;
  Profile merged(const Profile& profile, std::vector<const Profile*>& heirs) const;

  std::string directory_;
  Ignored is_ignored_;
  mutable std::vector<std::string> files_read_;
  mutable std::map<std::string, Schema> schemas_;
  /// The schemas that wait for one that they inherit or import from.
  mutable std::vector<std::string> being_read_;
  mutable std::map<const Profile*, Profile> merged_;
  mutable std::optional<QueryProfiles> query_profiles_;
};

}  // namespace onnx2expr::app
