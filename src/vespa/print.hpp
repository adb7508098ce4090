#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ir/expr.hpp"

namespace onnx2expr::vespa {

/// The name that stands for a node (a function, or `constant(..)`), or "" to have it written out.
using NameOf = std::function<std::string_view(ir::Expr)>;

/// Text for Java means the same to both of Vespa's engines. Text for C++ differs from it only in the forms of
/// `is_faster_for_cpp`, which Java gets wrong for some values.
enum class Reader : std::uint8_t { Cpp, Java };

/// Text that keeps its meaning when deployment rewrites it.
/// The root is written out even if it has a name. A shared node without one is written each time.
std::string print(ir::Expr root, const NameOf& name_of = {}, Reader reader = Reader::Cpp);

/// Whether C++ gets other text for this node than Java: the extreme of a pair, erf, some powers, a join
/// that `java_joins_wrongly`, or a rounding of mapped floats.
bool is_faster_for_cpp(ir::Expr node);

/// Whether it is a mapped constant that can be printed: one cell, with a number for its label.
bool is_short_sparse(ir::Expr node);

/// Whether this is a `max` or a `min` that is written as a `join`, lest Java lose a NaN.
bool is_joined_extreme(ir::Expr node);

/// Whether Java may hold the value of this text as a double, which its arithmetic overwrites.
bool java_may_overwrite(ir::Expr root, const NameOf& name_of);

/// The shortest text that reads back as exactly this double, NaN and the infinities included.
std::string print_number(double value);

}  // namespace onnx2expr::vespa
