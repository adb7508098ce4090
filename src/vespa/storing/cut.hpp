#pragma once

#include <span>
#include <vector>

#include "ir/program.hpp"
#include "vespa/target.hpp"

namespace onnx2expr::vespa {

/// The values to store. The figures are for one document, and include the guard.
struct Cut {
  std::vector<Expr> values;
  /// The inputs' features that they are computed from.
  std::vector<Expr> sources;
  double nanoseconds = 0;
  double bytes = 0;

  /// The time, and what the memory is worth in time.
  double price() const;
};

/// The cheapest that is found, which may store nothing. `features` are those that are known at feed time.
Cut choose_cut(const ir::Program& program, std::span<const Expr> features, const Engine& engine);

/// What an attribute of the value takes.
double bytes_of(Expr value);

}  // namespace onnx2expr::vespa
