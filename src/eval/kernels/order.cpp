#include "eval/kernels/order.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

namespace onnx2expr::eval {
namespace {

using ir::Aggregator;

template <class T>
T median(std::span<const T> cells, T* scratch) {
  if (std::ranges::any_of(cells, [](T cell) { return std::isnan(cell); })) {
    return std::numeric_limits<T>::quiet_NaN();
  }
  T* end = std::ranges::copy(cells, scratch).out;
  T* middle = scratch + cells.size() / 2;
  std::nth_element(scratch, middle, end);
  return cells.size() % 2 == 1 ? *middle : (*middle + *std::max_element(scratch, middle)) / 2;
}

template <class T>
void rank(std::span<const T> cells, bool largest_first, std::uint32_t* order, T* ranks) {
  const auto precedes = [&](T left, T right) {
    if (std::isnan(right)) return !std::isnan(left);
    return largest_first ? left > right : left < right;
  };
  std::iota(order, order + cells.size(), 0);
  std::sort(order, order + cells.size(), [&](std::uint32_t left, std::uint32_t right) {
    return precedes(cells[left], cells[right]) || (left < right && !precedes(cells[right], cells[left]));
  });
  for (std::size_t place = 0; place < cells.size(); ++place) ranks[order[place]] = static_cast<T>(place);
}

template <class T>
void order_rows(const OrderKernel::Spec& spec, const Buffers& buffers, Window window) {
  for (std::int64_t row = window.begin; row < window.end; ++row) {
    const std::int64_t first = row * spec.columns;
    const std::span cells(as<T>(buffers.inputs[0]) + first, static_cast<std::size_t>(spec.columns));
    if (spec.aggregator == Aggregator::Median) {
      as<T>(buffers.output)[row] = median(cells, as<T>(buffers.scratch) + first);
    } else {
      rank(cells, spec.aggregator == Aggregator::Max, as<std::uint32_t>(buffers.scratch) + first,
           as<T>(buffers.output) + first);
    }
  }
}

}  // namespace

OrderKernel::OrderKernel(const Spec& spec) : spec_(spec) {
  using enum Aggregator;
  require(spec.aggregator == Median || spec.aggregator == Max || spec.aggregator == Min,
          "the order kernel knows median, max and min");
  require(spec.rows >= 1 && spec.columns >= 1 && spec.columns <= std::numeric_limits<std::uint32_t>::max(),
          "a row to order has no cells, or too many");
  const auto cells = static_cast<std::size_t>(spec.rows * spec.columns);
  units_ = spec.rows;
  cycles_ = 40 * static_cast<double>(cells);
  scratch_bytes_ = cells * (spec.doubles ? sizeof(double) : sizeof(float));
}

void OrderKernel::run(const Buffers& buffers, Window window) const {
  return spec_.doubles ? order_rows<double>(spec_, buffers, window)
                       : order_rows<float>(spec_, buffers, window);
}

}  // namespace onnx2expr::eval
