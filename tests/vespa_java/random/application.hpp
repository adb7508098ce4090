#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "vespa_java/random/models.hpp"

namespace onnx2expr::testing::random {

/// Contents by path.
using Files = std::map<std::string, std::string>;

/// A user's mistake, which is the only reason that `compile` may have to refuse.
struct Mistake {
  /// The refusal must say this.
  std::string word;
  /// Makes the same mistake in a phase of the user's own, at which Vespa must then fail.
  std::string expression;
  bool only_content_nodes_see_it = false;
  std::string phase = "first";
};

/// One run of `compile`.
struct Compilation {
  std::string schema;
  std::string name;
  Model model;
  std::vector<std::string> inherits;
  /// Those that the members above do not give.
  std::string options;
  std::optional<Mistake> mistake;
  /// What the user adds to the application afterwards.
  Files later_files;
  /// The model's profile, and those of the user's that inherit it.
  std::vector<std::string> profiles;
};

struct Application {
  Files files;
  /// "schemas", or the older "searchdefinitions".
  std::string schema_folder;
  std::vector<Compilation> compilations;
  bool may_drop_hits = false;

  std::string feed;
  std::vector<std::string> queries;

  /// The feed with each imported or computed attribute as a field, which is how `eval` is given those.
  std::string completed_feed;
  std::vector<std::string> completed_fields;
  /// The features of the match, with their values in Vespa for each of `queries`.
  std::map<std::string, double> match_features;
};

Application random_application(std::uint32_t seed);

}  // namespace onnx2expr::testing::random
