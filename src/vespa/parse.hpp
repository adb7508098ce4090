#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ir/expr.hpp"

namespace onnx2expr::vespa {

/// What a name such as "m_y", "constant(w)" or "attribute(x)" stands for; an empty Expr if nothing.
using Resolver = std::function<ir::Expr(const std::string& name)>;

/// Reads dense ranking expressions as Vespa's C++ engine does. Throws ErrorKind::BadExpression.
ir::Expr parse(ir::Pool& pool, std::string_view text, const Resolver& resolve = {});

}  // namespace onnx2expr::vespa
