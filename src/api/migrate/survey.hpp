#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "api/migrate/called_models.hpp"
#include "app/application.hpp"
#include "app/model_calls.hpp"

namespace onnx2expr::migration {

/// Where a profile runs a model, from the place that weighs least to the one that weighs most.
enum class Stage : std::uint8_t { Nowhere, Features, SecondPhase, FirstPhase, Container };

/// A call of a model in an expression.
struct Site {
  app::Span span;
  app::ModelName model;
  std::string output;
  /// Those of the function that it stands in.
  std::vector<std::string> parameters;
};

/// A rank profile, with what it has to do with models.
struct Member {
  const app::Profile* written = nullptr;
  /// With all that it inherits.
  app::Profile whole;
  std::vector<const Member*> parents;
  /// Itself and its ancestors.
  std::set<const Member*> lineage;
  /// Itself and all that inherit it, each after its parents.
  std::vector<const Member*> heirs;
  /// The calls in its own text.
  std::vector<Site> sites;
  std::map<app::ModelName, Stage> stages;
  /// The models whose outputs it lists among its match, summary or rank features.
  std::set<app::ModelName> listed;
  /// It runs text of the user's that may be a sum of trees.
  bool may_run_own_forest = false;

  Stage stage_of(const app::ModelName& model) const;
};

/// The calls of one model that must be replaced together, since profiles inherit or share them.
struct Family {
  app::ModelName model;
  std::vector<Site> sites;
  /// The profiles with such a call, and their heirs, each after its parents.
  std::vector<const Member*> members;
};

/// Finds all the calls of models in an application, which must outlive it.
class Survey {
 public:
  Survey(const app::Application& application, CalledModels& models);
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;

  /// Each after its parents.
  const std::vector<Member>& members() const { return members_; }
  const std::vector<Family>& families() const { return families_; }

 private:
  std::vector<Member> members_;
  std::vector<Family> families_;
};

}  // namespace onnx2expr::migration
