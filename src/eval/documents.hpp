#pragma once

#include <cstdint>
#include <optional>

#include "ir/program.hpp"

/// How the tensors that a run takes and gives hold their documents.
namespace onnx2expr::eval {

/// The input's one feature, if that has a mapped type.
ir::Expr mapped_feature(const ir::Input& input);

/// Checks the tensor, and says whether it has a value for each document. `documents` is their number
/// according to the earlier inputs, and is brought up to date.
bool count_documents(const ir::Input& input, const Tensor& given, std::optional<std::int64_t>& documents);

/// For the types that the kernels do not read.
Tensor as_numbers(const Tensor& tensor);

Shape shape_for(const ir::Output& output, std::optional<std::int64_t> documents);
/// The numbers in the output's element type.
Tensor as_output(const ir::Output& output, const Tensor& numbers);

}  // namespace onnx2expr::eval
