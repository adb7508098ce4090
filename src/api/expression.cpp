#include <cmath>

#include "api/memory.hpp"
#include "eval/evaluator.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "tensor/context.hpp"
#include "vespa/literals.hpp"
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

/// As in a literal, with a list for the indexed dimensions of each row.
std::string labelled_cells(const ir::Type& type, const Tensor& value) {
  const ir::Names names = type.mapped_part().names();
  std::string cells = "{";
  std::int64_t offset = 0;
  for (std::size_t at = 0; at < value.labels().size(); at += names.size()) {
    if (at > 0) cells += ',';
    std::string address;
    for (std::size_t column = 0; column < names.size(); ++column) {
      address += text("{}{}{}", column > 0 ? "," : "", names.size() > 1 ? names[column] + ":" : "",
                      vespa::label_text(value.labels()[at + column]));
    }
    cells += (names.size() > 1 ? "{" + address + "}" : address) + ":" + nested_cells(value, 1, offset);
  }
  return cells + "}";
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
    const Tensor value = eval::evaluate(root);
    const std::string cells =
        root.type().is_dense() ? nested_cells(value, 0, offset) : labelled_cells(root.type(), value);
    return root.is_scalar() ? cells : to_string(root.type()) + ":" + cells;
  });
}

}  // namespace onnx2expr
