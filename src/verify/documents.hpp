#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "eval/evaluator.hpp"
#include "io/data/documents.hpp"
#include "ir/program.hpp"
#include "onnx2expr/data.hpp"

namespace onnx2expr::verify {

/// One document's inputs, in the program's shapes. A mapped one is a Ragged tensor of one cell.
std::vector<Tensor> document_at(std::span<const ir::Input> inputs, const io::Documents& documents,
                                std::int64_t position);

/// A copy of up to so many documents, as a user would give them.
NamedTensors as_given(const ir::Program& program, const io::Documents& documents, std::int64_t most);

/// The values that Vespa holds once these are fed: its bfloat16 cells cut off the rest.
io::Documents as_stored(const ir::Program& program, io::Documents documents);

/// Each output has the shape `io::stacked(documents.count, its own shape)`.
eval::Results evaluate(const ir::Program& program, const eval::Evaluator& evaluator,
                       const io::Documents& documents, int threads = 0);

}  // namespace onnx2expr::verify
