#pragma once

#include <span>

#include "vespa/target.hpp"

/// Polynomials as cellwise arithmetic. Coefficients come highest power first.
namespace onnx2expr::vespa {

Expr polynomial(Expr variable, std::span<const double> coefficients);
/// With a first coefficient of 1, which is left out and saves a pass.
Expr monic(Expr variable, std::span<const double> coefficients);

/// The value to the power of 2, 4, 8 and so on.
Expr squared(Expr value, int times = 1);

}  // namespace onnx2expr::vespa
