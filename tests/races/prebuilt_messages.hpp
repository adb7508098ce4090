// Included ahead of each source that uses ONNX's messages. Under ThreadSanitizer, Protocol Buffers adds a
// member to every message, which the prebuilt libonnx lacks.
#pragma once

#include <absl/base/config.h>

#undef ABSL_HAVE_THREAD_SANITIZER
