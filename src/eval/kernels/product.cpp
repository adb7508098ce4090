#include "eval/kernels/product.hpp"

#include <algorithm>

#include "eval/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eval/kernels/product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnx2expr::eval::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Each result adds its terms in order, so it is the same whichever tile computes it.
template <class T, bool kLeftHasColumns>
struct Tiles {
  static constexpr hn::ScalableTag<T> kTag{};
  static constexpr auto kLanes = static_cast<std::int64_t>(hn::MaxLanes(kTag));
  using V = hn::Vec<decltype(kTag)>;

  struct Place {
    const T* left;
    const T* right;
    T* output;

    Place at_column(std::int64_t column) const {
      return {kLeftHasColumns ? left + column : left, right + column, output + column};
    }
    Place at_row(const Product& shape, std::int64_t row) const {
      return {left + row * shape.left_row, right, output + row * shape.output_row};
    }
  };

  /// Adds the terms from `begin` to `end`. With `kPartial`, it reads only the product's few columns.
  template <int kRows, int kVectors, bool kPartial>
  static HWY_INLINE void add_terms(const Product& shape, Place place, std::int64_t begin, std::int64_t end,
                                   V* sums) {
    const auto load = [&](const T* cells) HWY_ATTR {
      return kPartial ? hn::LoadN(kTag, cells, static_cast<std::size_t>(shape.columns))
                      : hn::LoadU(kTag, cells);
    };
    const T* left = place.left + begin * shape.left_depth;
    const T* right = place.right + begin * shape.right_depth;
    for (std::int64_t term = end - begin; term > 0; --term) {
      V factors[kVectors];
      HWY_UNROLL(8)
      for (int vector = 0; vector < kVectors; ++vector) factors[vector] = load(right + vector * kLanes);
      HWY_UNROLL(6)
      for (int row = 0; row < kRows; ++row) {
        const T* cells = left + row * shape.left_row;
        HWY_UNROLL(8)
        for (int vector = 0; vector < kVectors; ++vector) {
          const V factor = kLeftHasColumns ? load(cells + vector * kLanes) : hn::Set(kTag, *cells);
          V& sum = sums[row * kVectors + vector];
          sum = hn::MulAdd(factor, factors[vector], sum);
        }
      }
      left += shape.left_depth;
      right += shape.right_depth;
    }
  }

  /// With fewer columns than one vector: the terms whose whole vectors still end within the inputs.
  static std::int64_t terms_with_room(const Product& shape) {
    const std::int64_t step =
        kLeftHasColumns ? std::min(shape.left_depth, shape.right_depth) : shape.right_depth;
    return step > 0 ? std::max<std::int64_t>(0, shape.depth - divide_up(kLanes - shape.columns, step)) : 0;
  }

  /// The sums stay in registers. With `kPartial`, the product has fewer columns than one vector.
  template <int kRows, int kVectors, bool kPartial>
  static HWY_INLINE void tile(const Product& shape, Place place, std::int64_t whole_terms) {
    V sums[kRows * kVectors];
    HWY_UNROLL(12)
    for (int at = 0; at < kRows * kVectors; ++at) sums[at] = hn::Zero(kTag);
    add_terms<kRows, kVectors, false>(shape, place, 0, whole_terms, sums);
    if constexpr (kPartial) add_terms<kRows, kVectors, true>(shape, place, whole_terms, shape.depth, sums);
    HWY_UNROLL(12)
    for (int at = 0; at < kRows * kVectors; ++at) {
      T* cells = place.output + at / kVectors * shape.output_row + at % kVectors * kLanes;
      if constexpr (kPartial) {
        hn::StoreN(sums[at], kTag, cells, static_cast<std::size_t>(shape.columns));
      } else {
        hn::StoreU(sums[at], kTag, cells);
      }
    }
  }

  template <int kRows, int kVectors, bool kPartial = false>
  static HWY_NOINLINE void tiles(const Product& product, Place place, std::int64_t count) {
    const Product shape = product;
    const std::int64_t whole_terms = kPartial ? terms_with_room(shape) : shape.depth;
    for (; count > 0; --count, place = place.at_row(shape, kRows)) {
      tile<kRows, kVectors, kPartial>(shape, place, whole_terms);
    }
  }

  /// All the rows of some columns.
  template <int kVectors, bool kPartial = false>
  static HWY_INLINE void panel(const Product& shape, Place place) {
    std::int64_t sixes = shape.rows / 6;
    // Two rows alone wait for their own sums, so eight go as four and four.
    if (sixes > 0 && shape.rows % 6 == 2) --sixes;
    std::int64_t row = 6 * sixes;
    if (sixes > 0) tiles<6, kVectors, kPartial>(shape, place, sixes);
    if (const std::int64_t fours = (shape.rows - row) / 4; fours > 0) {
      tiles<4, kVectors, kPartial>(shape, place.at_row(shape, row), fours);
      row += 4 * fours;
    }
    if (row + 2 <= shape.rows) tiles<2, kVectors, kPartial>(shape, place.at_row(shape, row), 1);
    if (shape.rows % 2 == 1) tiles<1, kVectors, kPartial>(shape, place.at_row(shape, shape.rows - 1), 1);
  }

  static void run(const Product& shape, const std::byte* left, const std::byte* right, std::byte* output) {
    const Place start{as<T>(left), as<T>(right), as<T>(output)};
    if (shape.columns < kLanes) return panel<1, true>(shape, start);
    std::int64_t column = 0;
    const auto has = [&](std::int64_t vectors) { return column + vectors * kLanes <= shape.columns; };
    if (shape.rows < 4) {
      for (; has(8); column += 8 * kLanes) tiles<1, 8>(shape, start.at_column(column), shape.rows);
      for (; has(4); column += 4 * kLanes) tiles<1, 4>(shape, start.at_column(column), shape.rows);
    }
    for (; has(2); column += 2 * kLanes) panel<2>(shape, start.at_column(column));
    // The last panel overlaps the one before.
    if (shape.columns - column > kLanes && shape.columns >= 2 * kLanes) {
      return panel<2>(shape, start.at_column(shape.columns - 2 * kLanes));
    }
    for (; column < shape.columns; column += kLanes) {
      panel<1>(shape, start.at_column(std::min(column, shape.columns - kLanes)));
    }
  }
};

template <class T, int kRows>
HWY_INLINE void dots(const Product& shape, const T* left, const T* right, T* output) {
  constexpr hn::ScalableTag<T> kTag;
  constexpr auto kLanes = static_cast<std::int64_t>(hn::MaxLanes(kTag));
  hn::Vec<decltype(kTag)> sums[kRows];
  HWY_UNROLL(4)
  for (int row = 0; row < kRows; ++row) sums[row] = hn::Zero(kTag);
  std::int64_t term = 0;
  for (; term + kLanes <= shape.depth; term += kLanes) {
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) {
      sums[row] = hn::MulAdd(hn::LoadU(kTag, left + row * shape.left_row + term),
                             hn::LoadU(kTag, right + row * shape.right_row + term), sums[row]);
    }
  }
  if (const auto rest = static_cast<std::size_t>(shape.depth - term); rest > 0) {
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) {
      sums[row] = hn::MulAdd(hn::LoadN(kTag, left + row * shape.left_row + term, rest),
                             hn::LoadN(kTag, right + row * shape.right_row + term, rest), sums[row]);
    }
  }
  HWY_UNROLL(4)
  for (int row = 0; row < kRows; ++row) output[row * shape.output_row] = hn::ReduceSum(kTag, sums[row]);
}

template <class T>
void run_dots(const Product& product, const std::byte* left, const std::byte* right, std::byte* output) {
  const Product shape = product;
  for (std::int64_t row = 0; row < shape.rows;) {
    const T* left_row = as<T>(left) + row * shape.left_row;
    const T* right_row = as<T>(right) + row * shape.right_row;
    T* result = as<T>(output) + row * shape.output_row;
    if (row + 4 <= shape.rows) {
      dots<T, 4>(shape, left_row, right_row, result);
      row += 4;
    } else {
      dots<T, 1>(shape, left_row, right_row, result);
      row += 1;
    }
  }
}

template <class T>
ProductRoutines routines_for() {
  return {.by_form = {Tiles<T, false>::run, Tiles<T, true>::run, run_dots<T>},
          .large = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX2 ? nullptr : large_product<T>,
          .lanes = Tiles<T, false>::kLanes};
}

ProductRoutines choose_products(bool doubles) {
  return doubles ? routines_for<double>() : routines_for<float>();
}

}  // namespace
}  // namespace onnx2expr::eval::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnx2expr::eval {
namespace {

HWY_EXPORT(choose_products);

constexpr std::int64_t kUnitColumns = 512;
/// The rows of a unit are read once for each panel of columns, so they should stay in the second cache.
constexpr std::int64_t kUnitLeftCells = 49152;
/// A multiple of the rows that each routine takes at once.
constexpr std::int64_t kRowGroup = 12;
constexpr std::int64_t kLargeUnitRows = 256;

/// Whether the right input is too large, and its panels too scattered, to be read where it lies.
bool is_large(const ProductKernel::Spec& spec) {
  const Product& product = spec.product;
  return spec.form == ProductForm::Matrix && spec.panel_columns == 0 && product.left_depth == 1 &&
         product.left_row >= product.depth && product.right_depth >= product.columns && product.rows >= 24 &&
         product.columns >= 128 && product.columns * product.depth >= 131072;
}

}  // namespace

ProductRoutines product_routines(bool doubles) { return HWY_DYNAMIC_DISPATCH(choose_products)(doubles); }

ProductKernel::ProductKernel(Spec spec) : spec_(std::move(spec)) {
  const Product& product = spec_.product;
  const ProductRoutines routines = product_routines(spec_.doubles);
  const bool has_dots = spec_.form == ProductForm::Dots;
  require(product.rows >= 1 && product.columns >= 1 && product.depth >= 1,
          "a product needs rows, columns and terms");
  require(!has_dots || (product.columns == 1 && product.left_depth == 1 && product.right_depth == 1),
          "dot products need consecutive terms, and one column");
  require(has_dots || product.right_row == 0, "the rows of a matrix product share its right input");
  spec_.nest.validate(3);
  routine_ = routines.by_form[std::to_underlying(spec_.form)];
  unit_rows_ = kRowGroup * divide_up(kUnitLeftCells, kRowGroup * product.depth);
  if (is_large(spec_) && routines.large != nullptr) {
    routine_ = routines.large;
    unit_rows_ = kLargeUnitRows;
  }
  row_parts_ = divide_up(product.rows, unit_rows_);
  column_parts_ = divide_up(product.columns, kUnitColumns);
  if (spec_.panel_columns != 0) {
    const std::int64_t lanes = routines.lanes;
    require(spec_.form == ProductForm::Matrix && product.columns >= spec_.panel_columns &&
                spec_.panel_columns % lanes == 0,
            "panels are whole vectors of a matrix's columns");
    column_parts_ = product.columns / spec_.panel_columns;
    last_columns_ = lanes * divide_up(product.columns % spec_.panel_columns, lanes);
  }
  units_ = spec_.nest.count() * row_parts_ * column_parts_;
  const auto results = static_cast<double>(spec_.nest.count() * product.rows * product.columns);
  cycles_ = results * static_cast<double>(product.depth) / (spec_.doubles ? 6 : 12);
}

void ProductKernel::run_part(const Product& part, std::int64_t row, std::int64_t column,
                             std::int64_t right_offset, const Cursor& at, const Buffers& buffers) const {
  const std::int64_t cell = spec_.doubles ? 8 : 4;
  const std::int64_t left = at[0] + row * part.left_row + (spec_.form == ProductForm::Lanes ? column : 0);
  const std::int64_t right = at[1] + row * part.right_row + right_offset;
  const std::int64_t output = at[2] + row * part.output_row + column;
  routine_(part, buffers.inputs[0] + left * cell, buffers.inputs[1] + right * cell,
           buffers.output + output * cell);
}

void ProductKernel::run(const Buffers& buffers, Window window) const {
  const Product& whole = spec_.product;
  const std::int64_t panel = spec_.panel_columns;
  if (units_ == 1 && panel == 0) return routine_(whole, buffers.inputs[0], buffers.inputs[1], buffers.output);
  for_each_position(
      spec_.nest, row_parts_ * column_parts_, window, [&](const Cursor& at, std::int64_t, Window parts) {
        for (std::int64_t each = parts.begin; each < parts.end; ++each) {
          const std::int64_t row = row_parts_ == 1 ? 0 : each / column_parts_ * unit_rows_;
          const std::int64_t across = row_parts_ == 1 ? each : each % column_parts_;
          const std::int64_t column = across * (panel == 0 ? kUnitColumns : panel);
          Product part = whole;
          part.rows = std::min(unit_rows_, whole.rows - row);
          part.columns = panel == 0 ? std::min(kUnitColumns, whole.columns - column) : panel;
          run_part(part, row, column, panel == 0 ? column : column * whole.depth, at, buffers);
          if (last_columns_ == 0 || across + 1 < column_parts_) continue;
          // These overlap the panel before, so they belong to its unit.
          part.columns = last_columns_;
          const std::int64_t last_panel = column_parts_ * panel * whole.depth;
          run_part(part, row, whole.columns - last_columns_, last_panel + panel - last_columns_, at, buffers);
        }
      });
}

}  // namespace onnx2expr::eval
#endif
