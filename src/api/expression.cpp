#include <cmath>

#include "api/memory.hpp"
#include "eval/evaluator.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "tensor/context.hpp"
#include "vespa/parse.hpp"

namespace onnx2expr {
namespace {

std::string nested_cells(const Tensor& value, int axis, std::int64_t& offset) {
  if (axis == value.rank()) {
    const double cell = value.at(offset++);
    if (std::isnan(cell)) return "nan";
    return value.element_type() == ElementType::Double ? text("{}", cell)
                                                       : text("{}", static_cast<float>(cell));
  }
  std::string cells = "[";
  for (std::int64_t position = 0; position < value.shape()[axis]; ++position) {
    if (position > 0) cells += ',';
    cells += nested_cells(value, axis + 1, offset);
  }
  return cells + "]";
}

}  // namespace

std::string evaluate_expression(std::string_view expression,
                                const std::map<std::string, std::string>& features) {
  return within_memory("the expression", [&] {
    ir::Pool pool;
    std::map<std::string, ir::Expr> values;
    const vespa::Resolver resolve = [&](const std::string& name) {
      const auto definition = features.find(name);
      if (definition == features.end()) return ir::Expr();
      const auto [value, is_new] = values.emplace(name, ir::Expr());
      if (is_new) {
        value->second = in_context(name, [&] { return vespa::parse(pool, definition->second, resolve); });
      }
      if (!value->second) fail(ErrorKind::BadExpression, "'{}' is defined by itself", name);
      return value->second;
    };
    const ir::Expr root = vespa::parse(pool, expression, resolve);
    std::int64_t offset = 0;
    const std::string cells = nested_cells(eval::evaluate(root), 0, offset);
    return root.is_scalar() ? cells : to_string(root.type()) + ":" + cells;
  });
}

}  // namespace onnx2expr
