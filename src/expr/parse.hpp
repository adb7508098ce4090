#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "expr/expr.hpp"

namespace onnx2expr::expr {

/// What a name such as "m_y", "constant(w)" or "attribute(x)" stands for; an empty Expr if nothing.
using Resolver = std::function<Expr(const std::string& name)>;

/// Reads dense ranking expressions as Vespa's C++ engine does. Throws ErrorKind::BadExpression.
Expr parse(Pool& pool, std::string_view text, const Resolver& resolve = {});

/// Reads "double" or a dense type such as "tensor<float>(x[3])".
Type parse_type(std::string_view text);

}  // namespace onnx2expr::expr
