#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "eval/kernels/kernel.hpp"

namespace onnx2expr::eval {

/// Nested loops, outermost first, that step through several buffers at once.
class Nest {
 public:
  /// Each loop has at least two steps, so no real nest comes near this.
  static constexpr std::size_t kMaxDepth = 64;

  struct Loop {
    std::int64_t size = 1;
    /// In cells, for each buffer.
    std::vector<std::int64_t> strides;
  };

  explicit Nest(std::size_t buffers) : buffers_(buffers) {}

  /// Adds an innermost loop. It vanishes if it has one step, and joins the last loop if it continues that.
  void add(std::int64_t size, std::span<const std::int64_t> strides);
  void add(std::int64_t size, std::initializer_list<std::int64_t> strides) {
    add(size, std::span(strides.begin(), strides.size()));
  }
  /// Removes the innermost loop. An empty nest gives a loop of one step.
  Loop pop();

  std::size_t buffers() const { return buffers_; }
  std::size_t depth() const { return depth_; }
  std::int64_t size(std::size_t loop) const { return table_[loop * (buffers_ + 1)]; }
  std::int64_t stride(std::size_t loop, std::size_t buffer) const {
    return table_[loop * (buffers_ + 1) + 1 + buffer];
  }
  /// The product of the sizes.
  std::int64_t count() const;

  void validate(std::size_t buffers) const;

 private:
  std::size_t buffers_;
  std::size_t depth_ = 0;
  /// For each loop, its size and then its strides.
  std::vector<std::int64_t> table_;
};

/// A position in a nest, with each buffer's offset there.
class Cursor {
 public:
  Cursor(const Nest& nest, std::int64_t position) : nest_(nest) {
    for (std::size_t buffer = 0; buffer < nest.buffers(); ++buffer) offsets_[buffer] = 0;
    for (std::size_t loop = nest.depth(); loop-- > 0;) {
      steps_[loop] = 0;
      if (position == 0) continue;
      move(loop, position % nest.size(loop));
      position /= nest.size(loop);
    }
  }

  std::int64_t operator[](std::size_t buffer) const { return offsets_[buffer]; }

  void advance() {
    for (std::size_t loop = nest_.depth(); loop-- > 0;) {
      if (steps_[loop] + 1 < nest_.size(loop)) return move(loop, 1);
      move(loop, -steps_[loop]);
    }
  }

 private:
  void move(std::size_t loop, std::int64_t steps) {
    steps_[loop] += steps;
    for (std::size_t buffer = 0; buffer < nest_.buffers(); ++buffer) {
      offsets_[buffer] += steps * nest_.stride(loop, buffer);
    }
  }

  const Nest& nest_;
  std::array<std::int64_t, Nest::kMaxDepth> steps_;
  std::array<std::int64_t, kMaxInputs> offsets_;
};

/// For a kernel with `parts` units at each position of the nest: calls `work(cursor, position, some_parts)`
/// for each position that the window touches.
template <class Work>
void for_each_position(const Nest& nest, std::int64_t parts, Window window, const Work& work) {
  std::int64_t position = window.begin == 0 ? 0 : window.begin / parts;
  Cursor cursor(nest, position);
  for (std::int64_t first = position * parts; first < window.end; first += parts, ++position) {
    const std::int64_t begin = window.begin > first ? window.begin - first : 0;
    const std::int64_t end = window.end - first < parts ? window.end - first : parts;
    work(cursor, position, Window{begin, end});
    cursor.advance();
  }
}

}  // namespace onnx2expr::eval
