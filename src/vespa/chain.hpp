#pragma once

#include <span>

#include "vespa/java_reading.hpp"

/// Values with operators between them and no parentheses, such as `a - 2 * b`.
namespace onnx2expr::vespa {

struct Term {
  /// The operator before it, which the first term lacks.
  ir::BinaryOp op = ir::BinaryOp::Add;
  ir::Expr value;
  /// A number that deployment sees as one.
  bool is_literal = false;
  JavaReading::Held held = nullptr;
  /// Such as `floor(0)`. Deployment folds that with a number, but does not take it for a zero.
  bool is_call = false;
};

struct ChainRules {
  /// The text goes through deployment, which folds numbers and turns `&&` and `||` into conditions.
  bool is_rewritten = false;
  /// Set for the Java evaluator, which gives each operator a precedence of its own.
  JavaReading* java = nullptr;
};

/// The chain's value. It uses up the terms.
ir::Expr value_of_chain(std::span<Term> terms, ChainRules rules);

}  // namespace onnx2expr::vespa
