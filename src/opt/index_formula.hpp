#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "opt/dataflow.hpp"

/// Index expressions that read no feature. They are understood by their values, not by their spelling.
namespace onnx2expr::opt {

/// The index at each position of the dimensions that it uses, in row-major order, cut toward zero.
struct IndexTable {
  Type domain;
  std::vector<std::int64_t> values;

  bool is_within(std::int64_t size) const;
};

/// Empty if the index reads a feature, or its table would be very large.
std::optional<IndexTable> tabulate(Expr index, const Type& domain);

/// `floor(dimension / divisor) % size * stride`.
struct Term {
  std::string dimension;
  std::int64_t divisor = 1;
  std::int64_t size = 1;
  std::int64_t stride = 0;
};

/// A sum of terms: what reshapes, slices, tiles and windows come to. A dimension's terms go from fast to
/// slow.
struct Strided {
  std::int64_t base = 0;
  std::vector<Term> terms;
};

/// Empty for an index that is no such sum, or has no table.
std::optional<Strided> as_strided(Expr index, const Type& domain);
/// Only the terms that move the index.
std::optional<std::vector<Term>> moving_terms(Expr index, const Type& domain);

/// The simplest spelling of `index` that Vespa can put in an index table. Its values are whole numbers.
Expr simplest_formula(Expr index, const IndexTable& table);

}  // namespace onnx2expr::opt
