#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "app/resolve.hpp"
#include "package/paths.hpp"

namespace onnx2expr::package {

/// What a profile must know of the application around it, apart from its own earlier files.
struct Application {
  /// Null for a profile on standard output, and for a stateless model.
  std::shared_ptr<app::Application> files;
  std::string schema;
  /// The schema's file if we leave that as it is; empty if we write it, or if there is none.
  std::string schema_file;
  /// Whether it is all there, so that what it lacks would stop the deployment. Else only the model's own
  /// files are written, to be copied into it.
  bool is_in_sight = false;
  /// What the profile gets from its parents and its schema.
  app::Profile inherited;
  /// The functions that the profile inherits, and all constants and ONNX models of the schema.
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
  /// A profile that would share our rank properties, and whose scores FastForest could round.
  std::string profile_with_forest;
  bool has_global_phase = false;
  bool has_lz4_constants = false;
  /// A profile that is too deep for the container to load; empty if there is none.
  std::string staged_profile;

  /// For typing what the profile reads in this phase.
  app::Scope scope(Phase phase) const;
};

inline constexpr const char* kFastForestProperty = "vespa.eval.use_fast_forest";

/// The profile's name. With no phase, it is not the model's.
std::string profile_name(const ProfileOptions& options, bool has_score = true);

/// `profile` is the name of the one to be written, whose own file is left out. Throws if its parents
/// conflict.
Application read_application(const ProfileOptions& options, const PackageOptions& package,
                             const std::string& profile);

/// Why Vespa would refuse the profile or one that inherits it, for what their parents have; empty if it would
/// not.
std::string inheritance_conflict(const RankProfile& profile, const Application& application);

/// Whether a whole application's schema is ours to write again: nobody has edited it or added a model to it.
bool may_write_schema(const std::string& directory, const Paths& paths);

/// Whether expression text may be, or expand to, a sum of trees.
bool may_hold_forest(std::string_view expression);

}  // namespace onnx2expr::package
