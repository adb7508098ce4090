#include <algorithm>

#include "vespa/content_node/cost.hpp"

namespace onnx2expr::vespa {
namespace {

/// For each multiplication, where the cell types differ and Vespa has no BLAS routine.
constexpr double kPlainMultiplication = 0.5;
/// Weights beyond this many cells no longer fit a core's own cache.
constexpr double kCachedCells = 250000;

/// BLAS takes a dot product for each row, or else adds up scaled rows. Then a row that is short, or no
/// multiple of the vector width, ends in a scalar loop.
double vector_matrix_cost(double summed, double kept, bool is_summed_inner) {
  const double count = summed * kept;
  const double multiplications = count * (count > kCachedCells ? 0.037 : 0.029);
  if (is_summed_inner) return 28 + multiplications + (0.9 * kept);
  const bool fills_vectors = kept >= 16 && static_cast<std::int64_t>(kept) % 8 == 0;
  return 28 + multiplications + (summed * (fills_vectors ? 0.06 : 0.5));
}

/// BLAS first packs both matrices, which is slower for one whose summed dimension is the inner one.
double matrix_matrix_cost(double rows, double summed, double columns, bool is_row_summed_inner,
                          bool is_column_summed_inner) {
  const double packing =
      (rows * (is_row_summed_inner ? 0.07 : 0.05)) + (columns * (is_column_summed_inner ? 0.15 : 0.05));
  return 50 + (summed * packing) + (0.0075 * rows * summed * columns) + (0.04 * rows * columns);
}

/// The dimension beside the summed one, if those two come last.
std::optional<std::string> free_dimension(const Names& names, const std::string& summed) {
  if (names.size() < 2) return std::nullopt;
  if (names.back() == summed) return names[names.size() - 2];
  return names[names.size() - 2] == summed ? std::optional(names.back()) : std::nullopt;
}

std::optional<Instruction> matrix_instruction(const Type& left, const Type& right,
                                              const std::string& summed) {
  const bool is_plain = left.rank() == 2 && right.rank() == 2;
  const Names left_names = is_plain ? left.names() : moving_names(left);
  const Names right_names = is_plain ? right.names() : moving_names(right);
  const auto rows = free_dimension(left_names, summed);
  const auto columns = free_dimension(right_names, summed);
  if (!rows || !columns || right.has(*rows) || left.has(*columns) ||
      !std::equal(left_names.begin(), left_names.end() - 2, right_names.begin(), right_names.end() - 2)) {
    return std::nullopt;
  }
  if (*columns < *rows) return matrix_instruction(right, left, summed);
  const auto size = [](const Type& type, const std::string& name) {
    return static_cast<double>(type.size_of(name));
  };
  const double batches = cells(left) / size(left, *rows) / size(left, summed);
  const double each = matrix_matrix_cost(size(left, *rows), size(left, summed), size(right, *columns),
                                         *rows < summed, *columns < summed);
  return Instruction{is_plain ? "DenseMatMul" : "DenseMultiMatMul", batches * each};
}

std::optional<Instruction> inner_product_instruction(const Type& rows, const Type& vector,
                                                     const Type& result) {
  const Names summed = moving_names(vector);
  if (!within(summed, result).empty() || moving_names(rows) != united(moving_names(result), summed))
    return std::nullopt;
  const double rate = rows.cell() == CellType::Int8 ? 0.016 : 0.038;
  return Instruction{"MixedInnerProduct", 12 + (3.5 * cells(result)) + (rate * cells(rows))};
}

std::optional<Instruction> for_equal_cells(Expr product) {
  const Type& result = product.type();
  const bool is_left_smaller = product[0].type().rank() < product[1].type().rank();
  const Type& small = (is_left_smaller ? product[0] : product[1]).type();
  const Type& large = (is_left_smaller ? product[1] : product[0]).type();
  if (small.is_scalar()) return std::nullopt;
  if (result.is_scalar()) {
    return small.dimensions() == large.dimensions()
               ? std::optional(Instruction{"DenseDotProduct", 13 + (0.05 * cells(small))})
               : std::nullopt;
  }
  const std::string& summed = product.names()[0];
  if (product.names().size() == 1 && small.has(summed) && large.has(summed)) {
    if (small.rank() == 1 && large.rank() == 2) {
      return Instruction{"DenseXWProduct",
                         vector_matrix_cost(cells(small), cells(result), large.axis_of(summed) == 1)};
    }
    if (const auto matrices = matrix_instruction(small, large, summed)) return matrices;
  }
  const auto inner = inner_product_instruction(large, small, result);
  return inner ? inner : inner_product_instruction(small, large, result);
}

}  // namespace

std::optional<Instruction> product_instruction(Expr contraction) {
  auto instruction = for_equal_cells(contraction);
  if (!instruction) return std::nullopt;
  const CellType cell = contraction[0].type().cell();
  const bool takes_small_cells =
      instruction->name == "MixedInnerProduct" || instruction->name == "DenseDotProduct";
  if (cell != contraction[1].type().cell() || (cell > CellType::Float && !takes_small_cells)) {
    instruction->nanoseconds = 17 + (kPlainMultiplication * cells(ir::terms_type(contraction)));
  } else if (cell == CellType::Double) {
    instruction->nanoseconds *= 2;
  }
  return instruction;
}

double best_product_cost(Expr contraction) {
  const Type& left = contraction[0].type();
  const Type& right = contraction[1].type();
  const double all = cells(ir::terms_type(contraction));
  const double summed = all / cells(contraction.type());
  const double rows = all / cells(right);
  const double columns = all / cells(left);
  const double batches = all / summed / rows / columns;
  double cost = 17 + (0.17 * all);
  if (contraction.is_scalar()) {
    cost = 13 + (0.05 * all);
  } else if (rows > 1 && columns > 1) {
    cost = std::min(cost, batches * matrix_matrix_cost(rows, summed, columns, false, false));
  } else if (batches == 1) {
    cost = std::min({cost, vector_matrix_cost(summed, rows * columns, true),
                     vector_matrix_cost(summed, rows * columns, false)});
  }
  return cost;
}

}  // namespace onnx2expr::vespa
