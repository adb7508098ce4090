#pragma once

#include "judge.pb.h"

namespace onnx2expr::testing {

/// Skips the test unless `tools/dev java` has built the harness.
void require_harness();

/// Asks the Java harness, which starts at the first request and serves the whole run.
judge::Answer ask_vespa(const judge::Request& request);

}  // namespace onnx2expr::testing
