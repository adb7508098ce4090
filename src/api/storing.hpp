#pragma once

#include <expected>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "vespa/target.hpp"

namespace onnx2expr {

/// Carries out `ModelOptions::store` and `retrieve` for one model.
class Storer {
 public:
  /// Throws if the options do not suit the inputs.
  Storer(const ir::Program& lowered, const CompileOptions& options, const vespa::Engine& engine);

  /// The program to write: `optimized`, or another form of `plain`, with the stored fields that pay. Or else
  /// why it has no vectors to retrieve by.
  std::expected<ir::Program, std::string> stored(const ir::Program& plain,
                                                 const ir::Program& optimized) const;

  /// What became of the options, or what they would gain.
  std::vector<std::string> notes(const ir::Program& optimized, const RankProfile& profile) const;

 private:
  ir::Program for_storing(ir::Program plain) const;
  std::vector<std::string> suggestion(const ir::Program& optimized) const;

  const CompileOptions& options_;
  const vespa::Engine& engine_;
  std::vector<ir::Expr> features_;
};

}  // namespace onnx2expr
