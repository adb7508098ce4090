#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "ir/expr.hpp"

namespace onnx2expr::ir {

/// A scalar that depends on one cell of one feature, such as a scaled column, as a function of that cell.
class CellFunction {
 public:
  /// `scalar` is as `CellReader::down_to_features` gives it.
  static std::optional<CellFunction> of(Expr scalar);

  /// A scalar Feature, or a Peek into one.
  Expr source() const { return source_; }
  /// The Numbers and Strings that the source is tested for equality with.
  const std::vector<Expr>& categories() const { return categories_; }
  double operator()(double cell) const { return evaluate(steps_.size() - 1, cell); }

 private:
  struct Step {
    Expr node;
    std::vector<std::size_t> operands;
  };

  double evaluate(std::size_t position, double cell) const;

  Expr source_;
  std::vector<Expr> categories_;
  std::vector<Step> steps_;
};

/// Two neighbouring doubles from `low` to `high` on which the test differs. It must differ on those two.
std::pair<double, double> bisect(double low, double high, const std::function<bool(double)>& test);

}  // namespace onnx2expr::ir
