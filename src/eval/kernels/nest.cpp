#include "eval/kernels/nest.hpp"

namespace onnx2expr::eval {

void Nest::add(std::int64_t size, std::span<const std::int64_t> strides) {
  if (size == 1) return;
  bool continues = depth_ > 0;
  for (std::size_t buffer = 0; continues && buffer < buffers_; ++buffer) {
    continues = stride(depth_ - 1, buffer) == size * strides[buffer];
  }
  if (continues) {
    size *= this->size(--depth_);
    table_.resize(depth_ * (buffers_ + 1));
  }
  if (table_.empty()) table_.reserve(4 * (buffers_ + 1));
  table_.push_back(size);
  table_.insert(table_.end(), strides.begin(), strides.end());
  ++depth_;
}

Nest::Loop Nest::pop() {
  if (depth_ == 0) return {1, std::vector<std::int64_t>(buffers_)};
  Loop loop{size(depth_ - 1), {table_.end() - static_cast<std::ptrdiff_t>(buffers_), table_.end()}};
  table_.resize(--depth_ * (buffers_ + 1));
  return loop;
}

std::int64_t Nest::count() const {
  std::int64_t count = 1;
  for (std::size_t loop = 0; loop < depth_; ++loop) count *= size(loop);
  return count;
}

void Nest::validate(std::size_t buffers) const {
  require(buffers == buffers_, "the loops need one stride for each buffer");
  require(buffers_ <= kMaxInputs, "the loops step through too many buffers");
  require(depth_ <= kMaxDepth, "the loops nest too deeply");
  for (std::size_t loop = 0; loop < depth_; ++loop) require(size(loop) >= 1, "a loop has no steps");
}

}  // namespace onnx2expr::eval
