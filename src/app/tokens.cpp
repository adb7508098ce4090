#include "app/tokens.hpp"

#include <cmath>
#include <vector>

#include "ir/build.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::app {
namespace {

using ir::BinaryOp;
using ir::Expr;

/// BERT's ids for the start of the input and for the end of each sequence.
constexpr double kStart = 101;
constexpr double kSeparator = 102;

/// A run of tokens, which ends where the next starts.
struct Part {
  Expr token;
  Expr end;
};

std::vector<Part> parts_of(Expr start, Expr separator, std::span<const Expr> sequences, Expr position) {
  std::vector<Part> parts{{start, start.pool().number(1)}};
  for (const Expr sequence : sequences) {
    const Expr first = parts.back().end;
    const Expr length = ir::reduce(ir::binary(BinaryOp::Greater, sequence, 0), ir::Aggregator::Sum, {"d0"});
    parts.push_back({ir::peek(sequence, {{"d0", position - first}}), first + length});
    parts.push_back({separator, parts.back().end + 1});
  }
  return parts;
}

}  // namespace

bool is_token_function(std::string_view name) {
  return name == "tokenInputIds" || name == "customTokenInputIds" || name == "tokenTypeIds" ||
         name == "tokenAttentionMask";
}

Expr token_tensor(std::string_view name, std::span<const Expr> arguments) {
  const bool is_custom = name.starts_with("custom");
  const std::span<const Expr> rest = arguments.subspan(is_custom && arguments.size() > 2 ? 2 : 0);
  const double length = rest.size() > 1 && rest[0].is(ir::Kind::Number) ? rest[0].number() : 0;
  if (!(length >= 1 && length <= limits::kCells) || length != std::trunc(length))
    fail(ErrorKind::BadExpression, "{} takes a length, and then one or more tensors of tokens", name);

  ir::Pool& pool = rest[0].pool();
  const Expr position = pool.index("d1");
  const std::vector<Part> parts =
      parts_of(is_custom ? arguments[0] : pool.number(kStart),
               is_custom ? arguments[1] : pool.number(kSeparator), rest.subspan(1), position);
  const auto is_before_end = [&](const Part& part) { return ir::binary(BinaryOp::Less, position, part.end); };
  Expr cell = is_before_end(parts.back());
  if (name == "tokenTypeIds") cell = ir::if_else(is_before_end(parts[2]), pool.number(0), cell);
  if (name.ends_with("InputIds")) {
    cell = pool.number(0);
    for (auto part = parts.rbegin(); part != parts.rend(); ++part)
      cell = ir::if_else(is_before_end(*part), part->token, cell);
  }
  return ir::generate(ir::Type(ir::CellType::Float, {{"d0", 1}, {"d1", static_cast<std::int64_t>(length)}}),
                      cell);
}

}  // namespace onnx2expr::app
