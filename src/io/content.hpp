#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace onnx2expr::io {

/// Takes bytes, piece by piece.
using Sink = std::function<void(std::string_view)>;
/// Gives all the bytes of a file to a sink. So a large constant need never be in memory a second time.
using Content = std::function<void(const Sink&)>;

/// Small enough to stay in the processor's cache.
inline constexpr std::size_t kPieceBytes = std::size_t{1} << 17;

inline Content content_of(std::string bytes) {
  return [bytes = std::move(bytes)](const Sink& sink) { sink(bytes); };
}

inline std::string bytes_of(const Content& content) {
  std::string bytes;
  content([&](std::string_view piece) { bytes += piece; });
  return bytes;
}

}  // namespace onnx2expr::io
