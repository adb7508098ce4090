#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "expr/expr.hpp"

namespace onnx2expr::expr {

/// The name that stands for a node (a function, or `constant(..)`), or "" to have it written out.
using NameOf = std::function<std::string_view(Expr)>;

/// Every text means the same to C++. Text for Java to evaluate too takes some slower forms.
enum class Reader : std::uint8_t { Cpp, Java };

/// Text that means the same to Vespa's Java and C++ engines, also after deployment has rewritten it.
/// The root is written out even if it has a name. A shared node without one is written each time.
std::string print(Expr root, const NameOf& name_of = {}, Reader reader = Reader::Cpp);

/// The shortest text that reads back as exactly this double, NaN and the infinities included.
std::string print_number(double value);

}  // namespace onnx2expr::expr
