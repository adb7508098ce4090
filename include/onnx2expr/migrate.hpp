#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnx2expr/options.hpp"
#include "onnx2expr/package.hpp"

namespace onnx2expr {

struct MigrateOptions {
  OnnxUse onnx = OnnxUse::Auto;
  ConstantFormat constants = ConstantFormat::Json;
  /// Models to leave as they are, each by the name or the file that the application calls it by.
  std::vector<std::string> leave;
};

/// A model, in the profiles that feed and run it alike.
struct MigratedModel {
  /// As an expression calls it: `onnx(ranker)` or `lightgbm("ranker.json")`.
  std::string model;
  /// From the application's root, or an address.
  std::string file;
  std::string schema;
  /// Those that run it; or else the one that declares it.
  std::vector<std::string> profiles;
  /// "first phase", "second phase", "global phase" or "features"; empty if nothing runs it.
  std::string phase;
  bool is_moved = false;
  /// Why it was left as it is; empty if it was moved.
  std::string reason;
  /// Estimated nanoseconds for each document; empty if it was not compiled.
  std::optional<double> before;
  std::optional<double> after;
  /// It reads no document, so the times are for each query.
  bool is_per_query = false;
  /// The summary of its verification; empty if it was left.
  std::string verification;
  /// Where Vespa's own import of a forest departs from the trainer, and so where a move changes the score.
  std::string departures;
  std::vector<std::string> notes;
};

struct Migration {
  std::vector<MigratedModel> models;

  /// A table with a row for each model.
  std::string text() const;
};

/// Writes a copy of an application in which the models of `onnx(..)`, `lightgbm(..)` and `xgboost(..)` are
/// compiled, or changes nothing. A second run refreshes the copy. The two folders may be the same only if
/// `migrate` wrote it.
Migration migrate(const std::string& application, const std::string& directory,
                  const MigrateOptions& options = {});

}  // namespace onnx2expr
