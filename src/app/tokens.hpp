#pragma once

#include <span>
#include <string_view>

#include "ir/expr.hpp"

namespace onnx2expr::app {

/// `tokenInputIds`, `customTokenInputIds`, `tokenTypeIds` or `tokenAttentionMask`.
bool is_token_function(std::string_view name);

/// What deployment expands one of those to: a transformer's input, made of sequences that are padded with
/// zeros.
ir::Expr token_tensor(std::string_view name, std::span<const ir::Expr> arguments);

}  // namespace onnx2expr::app
