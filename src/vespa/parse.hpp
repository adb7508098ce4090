#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ir/expr.hpp"

namespace onnx2expr::vespa {

class JavaReading;

/// What a name such as "m_y", "constant(w)" or "scaled(attribute(x), 2)" stands for; an empty Expr if
/// nothing.
using Resolver = std::function<ir::Expr(const std::string& name)>;

/// What text in an application has around it.
struct Surroundings {
  /// Whether a function of the user's takes the place of this cellwise built-in.
  std::function<bool(std::string_view word)> hides_built_in;
  /// What deployment writes in place of this name, if it is a constant or an inline function.
  std::function<std::optional<std::string_view>(const std::string& name)> pasted_text;
  /// The dimension that a name stands for, which is another if the name is a function's parameter.
  std::function<std::string(std::string_view name)> dimension;
  /// The leaf for a piece of the text that no node can compute, which is one with a random tensor.
  std::function<ir::Expr(std::string_view text, const ir::Type& type, std::span<const ir::Expr> operands)>
      opaque;
  /// Set if the container's Java evaluator will run the text. The resolver must tell it how a name is held.
  JavaReading* java = nullptr;
  /// Counts the nesting of all texts that are being read, since the resolver may read another.
  int* depth = nullptr;
};

/// Reads a ranking expression as Vespa's C++ engine does, with the functions and short forms that deployment
/// expands. With `surroundings`, it also follows deployment's rewrites; without, it refuses what no node can
/// compute. Throws ErrorKind::BadExpression.
ir::Expr parse(ir::Pool& pool, std::string_view text, const Resolver& resolve = {},
               const Surroundings* surroundings = nullptr);

}  // namespace onnx2expr::vespa
