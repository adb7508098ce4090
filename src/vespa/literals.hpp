#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "ir/expr.hpp"
#include "ir/scanner.hpp"

/// The parts of expression text that name cells: labels, positions and tensor literals.
namespace onnx2expr::vespa {

/// A position along an indexed dimension, written as a number.
std::int64_t position_along(ir::Scanner& in, const ir::Type& type, const std::string& dimension);

/// Takes a word, a number or a string, if that is all of an address's entry.
std::optional<std::string> lone_label(ir::Scanner& in);

/// The label as the C++ engine reads it back: in quotes, unless it is a word.
std::string label_text(const std::string& label);

/// What follows the colon after a type. `written` has its dimensions as they were written, and `cell` reads
/// an expression. Missing cells are 0.
ir::Expr read_literal(ir::Pool& pool, ir::Scanner& in, const ir::Type& type, const ir::Dimensions& written,
                      const std::function<ir::Expr()>& cell);

}  // namespace onnx2expr::vespa
