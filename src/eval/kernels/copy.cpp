#include "eval/kernels/copy.hpp"

#include <algorithm>

namespace onnx2expr::eval {
namespace {

constexpr std::int64_t kUnitBytes = std::int64_t{256} << 10;
constexpr std::int64_t kLeastRepeats = 32;

ByteLoop pop(std::vector<ByteLoop>& loops) {
  if (loops.empty()) return {};
  const ByteLoop loop = loops.back();
  loops.pop_back();
  return loop;
}

}  // namespace

CopyKernel::CopyKernel(const Spec& spec) : repeat_(repeat_routine()) {
  const Nest& nest = spec.nest;
  const std::int64_t cell = spec.cell_bytes;
  require(cell >= 1, "a copy needs cells of at least one byte");
  nest.validate(2);
  std::vector<ByteLoop> loops;
  loops.reserve(nest.depth());
  for (std::size_t loop = 0; loop < nest.depth(); ++loop) {
    require(nest.stride(loop, 0) >= 1, "a copy must step forward through its output");
    loops.push_back({nest.size(loop), nest.stride(loop, 0) * cell, nest.stride(loop, 1) * cell});
  }

  plane_.run = cell;
  if (!loops.empty() && loops.back().to == cell && loops.back().from == cell) plane_.run *= pop(loops).size;
  plane_.columns = pop(loops);
  // A transposition reads along one loop and writes along another, so the plane takes both.
  const auto reading = std::ranges::find(loops, plane_.run, &ByteLoop::from);
  const bool transposes = plane_.run == cell && plane_.columns.from != 0 && reading != loops.end();
  if (transposes) std::rotate(reading, reading + 1, loops.end());
  // Short runs are slow to copy: where a block of them repeats, it is built once.
  const bool rows_repeat = !loops.empty() && loops.back().from == 0 && plane_.run < kShortRun;
  if (!rows_repeat) plane_.rows = pop(loops);

  std::int64_t block = plane_.run;
  bool is_gapless = true;
  const auto extend = [&](const ByteLoop& loop) {
    is_gapless = is_gapless && (loop.size == 1 || loop.to == block);
    block *= loop.size;
  };
  extend(plane_.columns);
  extend(plane_.rows);
  outer_.resize(loops.size());
  for (std::size_t level = loops.size(); level-- > 0;) {
    extend(loops[level]);
    outer_[level] = {loops[level], is_gapless && loops[level].from == 0 && plane_.run < kShortRun};
  }
  routine_ = plane_routine(plane_);

  const ByteLoop& inner_top = plane_.rows.size > 1 ? plane_.rows : plane_.columns;
  const std::int64_t steps = outer_.empty() ? inner_top.size : outer_.front().loop.size;
  unit_steps_ = std::max<std::int64_t>(1, kUnitBytes / (block / steps));
  // Each window builds its first step the slow way.
  if (!outer_.empty() && outer_.front().repeats) unit_steps_ = std::max(unit_steps_, kLeastRepeats);
  units_ = divide_up(steps, unit_steps_);
  const bool moves_blocks = plane_.run >= kShortRun || plane_.columns.from == 0;
  cycles_ = static_cast<double>(block) / static_cast<double>(moves_blocks ? 16 : plane_.run);
}

void CopyKernel::run(const Buffers& buffers, Window window) const {
  if (units_ == 1 && outer_.empty()) return routine_(plane_, buffers.output, buffers.inputs[0]);
  Plane part = plane_;
  ByteLoop outermost = outer_.empty() ? ByteLoop{} : outer_.front().loop;
  ByteLoop& top = !outer_.empty() ? outermost : part.rows.size > 1 ? part.rows : part.columns;
  const std::int64_t first = window.begin * unit_steps_;
  top.size = std::min(top.size, window.end * unit_steps_) - first;
  std::byte* to = buffers.output + first * top.to;
  const std::byte* from = buffers.inputs[0] + first * top.from;
  if (outer_.empty()) {
    routine_(part, to, from);
  } else {
    copy_from(0, top.size, to, from);
  }
}

void CopyKernel::copy_from(std::size_t level, std::int64_t steps, std::byte* to,
                           const std::byte* from) const {
  const auto& [loop, repeats] = outer_[level];
  for (std::int64_t step = 0; step < (repeats ? 1 : steps); ++step) {
    if (level + 1 == outer_.size()) {
      routine_(plane_, to + step * loop.to, from + step * loop.from);
    } else {
      copy_from(level + 1, outer_[level + 1].loop.size, to + step * loop.to, from + step * loop.from);
    }
  }
  if (repeats && steps > 1) repeat_(to + loop.to, to, loop.to, steps - 1);
}

}  // namespace onnx2expr::eval
