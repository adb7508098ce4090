#pragma once

#include <string>

#include "api/migrate/tree.hpp"
#include "api/migrate/uses.hpp"
#include "onnx2expr/onnx2expr.hpp"

namespace onnx2expr::migration {

/// The tree as the compiler should see it: with no forest of Vespa's, no choice of FastForest, and no
/// record of an earlier compile.
Tree masked(Tree tree, const Survey& survey);

/// Compiles and verifies a use, and decides whether it is worth the move.
class Compiler {
 public:
  /// `view` has the masked tree, and `directory` the models.
  Compiler(const View& view, std::string directory, const Survey& survey, const Wirings& wirings,
           const MigrateOptions& options)
      : view_(view),
        directory_(std::move(directory)),
        survey_(survey),
        wirings_(wirings),
        options_(options) {}

  /// Fills in the use's text and its row.
  void decide(Use& use, bool may_use_fast_forest) const;

 private:
  Program compile(const Use& use, bool may_use_fast_forest, bool is_plain) const;
  std::string stand_in_for_heirs(const Use& use, bool may_use_fast_forest) const;
  void weigh(Use& use, const Program& program) const;

  const View& view_;
  std::string directory_;
  const Survey& survey_;
  const Wirings& wirings_;
  const MigrateOptions& options_;
};

}  // namespace onnx2expr::migration
