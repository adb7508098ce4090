#pragma once

#include <catch2/catch_test_macros.hpp>
#include <initializer_list>
#include <string>
#include <string_view>

#include "onnx2expr/error.hpp"
#include "support/resource_cap.hpp"

namespace onnx2expr::testing {

inline void check_mentions(const std::string& text, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    CAPTURE(text, part);
    CHECK(text.contains(part));
  }
}

/// Checks that `work` throws an Error of this kind, whose message has each of the parts, under a cap
/// on memory and time.
template <class Work>
void check_error(const Work& work, ErrorKind kind, std::initializer_list<std::string_view> parts) {
  const ResourceCap cap;
  try {
    work();
    FAIL_CHECK("nothing was thrown; expected a message with: " << *parts.begin());
  } catch (const Error& error) {
    INFO(error.what());
    CHECK(error.kind() == kind);
    check_mentions(error.what(), parts);
  }
}

}  // namespace onnx2expr::testing
