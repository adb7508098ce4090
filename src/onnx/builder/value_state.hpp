#pragma once

#include "onnx/builder/value.hpp"

namespace onnx2expr::graph {

/// For Value and Builder alone.
struct Value::State {
  Builder* builder = nullptr;
  ElementType type = ElementType::Float;
  Shape shape;
  Expr expression;
  Range range;
  std::vector<std::string> labels;
  std::optional<Values> items;
  std::shared_ptr<const Wide> wide;
  mutable std::optional<Tensor> cells;
};

/// The number that fills a Number or a Generate of one.
std::optional<double> uniform_number(Expr expression);

}  // namespace onnx2expr::graph
