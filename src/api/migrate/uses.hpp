#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/migrate/survey.hpp"
#include "api/migrate/wiring.hpp"
#include "onnx2expr/migrate.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::migration {

/// A model in one profile, and in those heirs that feed and run it alike. It is compiled once.
struct Use {
  const Family* family = nullptr;
  /// The first gets the text, and the others inherit it.
  std::vector<const Member*> members;
  Wiring wiring;
  Stage stage = Stage::Nowhere;
  /// The start of its functions' and constants' names.
  std::string name;

  /// `row.reason` says why there is none.
  std::optional<RankProfile> compiled;
  MigratedModel row;

  const Member& host() const { return *members.front(); }
  /// The compiled function for an output, by the profile's name for that.
  const std::string& function_for(const std::string& output) const;
  void leave(std::string reason);
};

/// The family's uses, parents first. One that cannot be moved has its reason.
std::vector<Use> uses_of(const Family& family, const Wirings& wirings);

/// The outputs that the family's calls in the profile and its ancestors name, each with such a call.
std::map<std::string, std::string> calls_in(const Family& family, const Member& member);

}  // namespace onnx2expr::migration
