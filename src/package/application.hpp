#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "package/paths.hpp"

namespace onnx2expr::package {

struct DeclaredField {
  /// Empty for an imported field.
  std::string type;
  bool is_attribute = false;
};

/// What a profile must know of the application around it, apart from its own earlier files.
struct Application {
  /// The schema's file if we leave that as it is; empty if we write it, or if there is none.
  std::string schema_file;
  /// Those of `schema_file`, and of the schemas and documents that it inherits.
  std::map<std::string, DeclaredField> fields;
  /// The type of each `query(..)` and `constant(..)` that the profile inherits, as the schema writes it, and
  /// of each inherited function whose type we can tell.
  std::map<std::string, std::string> inherited_types;
  /// The functions that the profile inherits, and all constants of the schema.
  std::set<std::string> names;
  /// Deployment puts these constants and inline functions in place of a generate's index of the same name.
  std::set<std::string> hidden_indices;
  /// It also calls these functions in place of the built-in ones.
  std::set<std::string> hidden_calls;
  /// The file of each other profile in the schema.
  std::map<std::string, std::string> profile_files;
  /// Inherited profiles that cannot be read here.
  std::vector<std::string> unseen_parents;
  /// The latest phase that an inherited profile ranks in.
  Phase last_inherited_phase = Phase::First;
  /// An inherited profile says whether FastForest is on.
  bool decides_fast_forest = false;
  /// A profile that would share our rank properties, and whose scores FastForest could round.
  std::string profile_with_forest;
  bool has_global_phase = false;
  bool has_lz4_constants = false;
  /// A profile that is too deep for the container to load; empty if there is none.
  std::string staged_profile;
};

inline constexpr const char* kFastForestProperty = "vespa.eval.use_fast_forest";

/// `profile` is the name of the one to be written, whose own file is left out.
Application read_application(const ProfileOptions& options, const PackageOptions& package,
                             const std::string& profile);

/// The Vespa type of each feature that the user's application declares, such as "attribute(v)" in the
/// schema or "query(q)" in an inherited profile. A number or a string is "double". Empty for a new
/// application.
std::map<std::string, std::string> declared_types(const ProfileOptions& options,
                                                  const PackageOptions& package);

/// Whether a whole application's schema is ours to write again: nobody has edited it or added a model to it.
bool may_write_schema(const std::string& directory, const Paths& paths);

/// Whether expression text may be, or expand to, a sum of trees.
bool may_hold_forest(std::string_view expression);

}  // namespace onnx2expr::package
