#pragma once

#include <string>
#include <vector>

#include "opt/optimize.hpp"
#include "opt/trace.hpp"
#include "support/harness.hpp"
#include "vespa/target.hpp"

namespace onnx2expr::testing {

/// Optimizes expression text, and checks that the value stays. `T(..)` is short for `tensor<float>(..)`.
class Optimized {
 public:
  /// Cells from -1 to 1, which differ from name to name. Names that start with q belong to the query.
  Optimized& input(const std::string& name, const std::string& type);
  Optimized& input(const std::string& name, const std::string& type, const Cells& cells);
  Optimized& weights(const std::string& name, const std::string& type);
  Optimized& weights(const std::string& name, const std::string& type, const Cells& cells);
  Optimized& let(const std::string& name, const std::string& expression);

  /// Fails the test if a cell moves by more than the tolerance, times its size where that is above 1.
  Optimized& of(const std::string& expression, double tolerance = 2e-5,
                const vespa::Engine& engine = *vespa::content_node());

  /// Fails the test if a cell is farther from its value in doubles than the error budget allows.
  Optimized& within_budget(const std::string& expression);

  /// Vespa's instructions for each document, in order, less those that copy nothing.
  std::string instructions() const;
  /// With each constant as "w".
  std::string text() const;
  /// The values that get a function of their own, besides the result.
  std::vector<ir::Expr> functions() const;
  /// With a count of 0 if it did not fire.
  opt::Trace::Fired fired(std::string_view rule) const;
  Cells cells() const { return harness_.run(value()); }
  ir::Expr value() const { return program.outputs[0].value; }

  ir::Program program;
  opt::Trace trace;

 private:
  ir::Expr optimize(const std::string& expression, const vespa::Engine& engine);

  Harness harness_;
};

}  // namespace onnx2expr::testing
