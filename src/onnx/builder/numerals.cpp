#include "onnx/builder/numerals.hpp"

#include "onnx/builder/builder.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/wide.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::graph {
namespace {

/// Labels go wherever strings move. The labels of real strings are distinct, so none have these.
std::vector<std::string> numeral_labels() { return {"<numeral>", "<numeral>"}; }

}  // namespace

Value as_text(const Value& integers) {
  if (!integers.is_constant()) {
    if (!is_held(integers)) refuse_lost_bits();
    return retype(integers, ElementType::String).with_labels(numeral_labels());
  }
  std::vector<std::string> cells;
  for (const std::int64_t cell : integers.constant().to_int64s()) {
    cells.push_back(integers.type() == ElementType::UInt64 ? std::to_string(static_cast<std::uint64_t>(cell))
                                                           : std::to_string(cell));
  }
  return integers.builder().constant(Tensor::from_strings(integers.shape(), std::move(cells)));
}

bool is_numerals(const Value& x) { return x.type() == ElementType::String && x.labels() == numeral_labels(); }

Value integers_of(const Value& numerals) { return held(retype(numerals, ElementType::Int64)); }

std::optional<std::int64_t> integer_spelled(const std::string& text) {
  const std::optional<std::int64_t> integer = parse_all<std::int64_t>(text);
  return integer && std::to_string(*integer) == text ? integer : std::nullopt;
}

Value equal_text(const Value& left, const Value& right) {
  if (!is_numerals(left)) return is_numerals(right) ? equal_text(right, left) : equal(left, right);
  if (is_numerals(right)) return equal(integers_of(left), integers_of(right));
  if (!right.is_constant()) refuse_numerals();
  Integers integers;
  Integers is_integer;
  for (const std::string& cell : right.constant().cells<std::string>()) {
    integers.push_back(integer_spelled(cell).value_or(0));
    is_integer.push_back(integer_spelled(cell) ? 1 : 0);
  }
  const auto constant = [&](ElementType type, const Integers& cells) {
    return left.builder().constant(Tensor::from_int64s(type, right.shape(), cells));
  };
  return logical_and(equal(integers_of(left), constant(ElementType::Int64, integers)),
                     constant(ElementType::Bool, is_integer));
}

void refuse_numerals() {
  unsupported(
      "an expression can only compare the text of an integer with known strings. Convert the value before it "
      "reaches Vespa");
}

}  // namespace onnx2expr::graph
