#pragma once

#include <functional>

#include "onnx2expr/data.hpp"
#include "onnx2expr/profile.hpp"
#include "verify/rows.hpp"

namespace onnx2expr::verify {

/// Hands over the documents of each file in order, a block at a time.
void read_data(const RankProfile& profile, const DataOptions& options, int threads,
               const std::function<void(const Rows&)>& take);

/// Documents from tensors in memory, named as arrays in a file would be.
Rows rows_from(const RankProfile& profile, const NamedTensors& inputs, const DataOptions& options = {});

}  // namespace onnx2expr::verify
