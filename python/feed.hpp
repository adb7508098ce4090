#pragma once

#include <nanobind/nanobind.h>

namespace onnx2expr::python {

/// Adds `migrate` and what it returns.
void bind_feed(nanobind::module_& module);

}  // namespace onnx2expr::python
