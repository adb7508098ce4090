#pragma once

#include <string_view>

#include "vespa/print.hpp"

/// A user's global phase may call functions that were written for the content nodes, so their text must give
/// the same values in Vespa's Java evaluator. These parts let it, and keep its speed in C++.
namespace onnx2expr::vespa {

/// Names the function of `content_node_test`.
inline constexpr std::string_view kContentNodeHint = "on_content_node";

/// 1 in C++, where the `reduce` of a vectorized ReLU passes a NaN on, and 0 in Java, where it does not.
ir::Expr content_node_test(ir::Pool& pool);

/// The number 1, which Java holds as a tensor without dimensions. So is a product with it on the left.
ir::Expr java_tensor_of_one(ir::Pool& pool);

/// A function of scalars alone, with conditions in place of its `max` and `min`. The printer would write
/// those as `join`, and Vespa compiles no function with a `join` to machine code. Any other value stays as it
/// is.
ir::Expr with_extremes_as_conditions(ir::Expr value, const NameOf& name_of);

}  // namespace onnx2expr::vespa
