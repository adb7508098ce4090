#include "ir/strides.hpp"

namespace onnx2expr::ir {

std::optional<std::vector<Stride>> strides_in(std::span<const std::int64_t> table, const Shape& shape) {
  std::vector<Stride> strides;
  std::int64_t spacing = 1;
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; spacing *= shape[axis--]) {
    const std::int64_t end = spacing * shape[axis];
    auto place = strides.begin();
    // Each term is taken as long as it goes on. The entries before its first step are known to be right.
    for (std::int64_t run = spacing; run < end;) {
      Stride term{axis, run / spacing, 2, table[run] - table[0]};
      while (term.size * run < end && table[term.size * run] - table[0] == term.size * term.stride)
        ++term.size;
      for (std::int64_t at = run; at < term.size * run && at < end; ++at) {
        if (table[at] - table[at - run] != term.stride) return std::nullopt;
      }
      place = strides.insert(place, term) + 1;
      run *= term.size;
    }
  }
  return strides;
}

}  // namespace onnx2expr::ir
