#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "vespa/target.hpp"

/// A stored value is fresh if the features that it came from still have the values that they had. So a copy
/// of those is stored too, and compared for each hit. That holds whatever changed them: an update of any
/// kind, or another definition of a function.
namespace onnx2expr::vespa {

/// A tensor that changes if and only if some of those features do.
struct Witness {
  /// That of an input which it is for.
  std::string name;
  Expr value;
};

/// One for each tensor among the features, and at most two for all the numbers.
std::vector<Witness> witnesses_for(std::span<const Expr> features, std::span<const ir::Input> inputs);

/// A number that is 0 only if both are the same. An infinite cell of a tensor equals nothing.
Expr difference_between(Expr witness, Expr copy);
/// Nanoseconds for that.
double cost_of_comparing(Expr witness, const Engine& engine);

}  // namespace onnx2expr::vespa
