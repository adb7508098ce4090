#pragma once

#include <functional>

#include "io/data/rows.hpp"
#include "io/data/signature.hpp"
#include "onnx2expr/data.hpp"

namespace onnx2expr::io {

/// Hands over the documents of each file in order, a block at a time.
void read_data(const Signature& signature, const DataOptions& options, Values wanted, int threads,
               const std::function<void(const Rows&)>& take);

/// Documents from tensors in memory, named as arrays in a file would be.
Rows rows_from(const Signature& signature, const NamedTensors& inputs, const DataOptions& options,
               Values wanted);
/// The same from a table in memory, whose columns are named as those of a file would be.
Rows rows_of_table(const Signature& signature, const Table& table, const DataOptions& options, Values wanted);

/// One row, for a program that reads only the query.
Rows rows_of_query(const Signature& signature, const DataOptions& options);

/// By its extension.
bool is_json_file(const std::string& path);

/// Throws if a 64-bit integer input has a value past 2^53. The tensors are in the order of the inputs.
void require_exact_integers(const RankProfile& profile, std::span<const Tensor> inputs);

}  // namespace onnx2expr::io
