#include "eval/kernels/gather.hpp"

#include <algorithm>
#include <array>
#include <type_traits>

namespace onnx2expr::eval {
namespace {

constexpr std::int64_t kMaxUnitRuns = 256;
constexpr std::int64_t kUnitBytes = std::int64_t{64} << 10;

struct Picking {
  std::int64_t step;
  std::int64_t size;
  std::int64_t stride_bytes;
  std::int64_t wrap;
};

template <class Cell>
void add_offsets(const Cell* cells, Picking picking, std::int64_t* offsets, std::int64_t count) {
  for (std::int64_t at = 0; at < count; ++at) {
    const Cell cell = cells[at * picking.step];
    std::int64_t index = 0;
    if constexpr (std::is_floating_point_v<Cell>) {
      constexpr Cell kHuge = 0x1p62;
      index = cell > -kHuge && cell < kHuge ? static_cast<std::int64_t>(cell) : picking.size;
    } else {
      index = cell;
    }
    index += (index >> 63) & picking.wrap;
    const bool is_present = index >= 0 && index < picking.size && offsets[at] != kMissing;
    offsets[at] = is_present ? offsets[at] + index * picking.stride_bytes : kMissing;
  }
}

}  // namespace

GatherKernel::GatherKernel(Spec spec) : spec_(std::move(spec)) {
  require(spec_.cell_bytes >= 1 && spec_.run_cells >= 1, "a gather needs runs of some bytes");
  for (const Index& index : spec_.indices) {
    using enum ElementType;
    require(index.type == Float || index.type == Double || index.type == Int32 || index.type == Int64,
            "a gather's index must be float, double, int32 or int64");
  }
  spec_.nest.validate(spec_.indices.size() + 1);
  inner_ = spec_.nest.pop();
  const std::int64_t run = spec_.cell_bytes * spec_.run_cells;
  unit_runs_ = std::clamp<std::int64_t>(kUnitBytes / run, 1, kMaxUnitRuns);
  parts_ = divide_up(inner_.size, unit_runs_);
  pick_ = pick_routine(run);
  repeats_offsets_ = parts_ == 1;
  for (std::size_t loop = 0; loop < spec_.nest.depth(); ++loop) {
    for (std::size_t input = 1; input < spec_.nest.buffers(); ++input) {
      repeats_offsets_ = repeats_offsets_ && spec_.nest.stride(loop, input) == 0;
    }
  }
  units_ = spec_.nest.count() * parts_;
  const std::int64_t cycles_per_run = 2 + 3 * std::ssize(spec_.indices) + divide_up(run, 16);
  cycles_ = static_cast<double>(spec_.nest.count() * inner_.size * cycles_per_run);
}

void GatherKernel::add_index(std::size_t index, const std::byte* cells, std::int64_t first,
                             std::int64_t* offsets, std::int64_t count) const {
  const auto [type, size, stride] = spec_.indices[index];
  const Picking picking{inner_.strides[index + 1], size, stride * spec_.cell_bytes, spec_.wraps ? size : 0};
  switch (type) {
    case ElementType::Float: return add_offsets(as<float>(cells) + first, picking, offsets, count);
    case ElementType::Double: return add_offsets(as<double>(cells) + first, picking, offsets, count);
    case ElementType::Int32: return add_offsets(as<std::int32_t>(cells) + first, picking, offsets, count);
    default: return add_offsets(as<std::int64_t>(cells) + first, picking, offsets, count);
  }
}

void GatherKernel::run(const Buffers& buffers, Window window) const {
  const std::int64_t run = spec_.cell_bytes * spec_.run_cells;
  const std::int64_t step = inner_.strides[0] * spec_.cell_bytes;
  std::array<std::int64_t, kMaxUnitRuns> offsets;
  bool has_offsets = false;
  for_each_position(spec_.nest, parts_, window, [&](const Cursor& at, std::int64_t position, Window parts) {
    for (std::int64_t part = parts.begin; part < parts.end; ++part) {
      const std::int64_t first = part * unit_runs_;
      const std::int64_t count = std::min(unit_runs_, inner_.size - first);
      if (!has_offsets) {
        for (std::int64_t each = 0; each < count; ++each) offsets[each] = (first + each) * step;
        for (std::size_t input = 1; input <= spec_.indices.size(); ++input) {
          add_index(input - 1, buffers.inputs[input], at[input] + first * inner_.strides[input],
                    offsets.data(), count);
        }
        has_offsets = repeats_offsets_;
      }
      pick_(buffers.output + (position * inner_.size + first) * run,
            buffers.inputs[0] + at[0] * spec_.cell_bytes, run, offsets.data(), count);
    }
  });
}

}  // namespace onnx2expr::eval
