#include <bit>
#include <cmath>

#include "onnx/ops/family.hpp"

namespace onnx2expr::ops {
namespace {

/// How codes are stored: `group_size` of them are the digits of one number, which takes `bits` bits.
struct Packing {
  std::int64_t radix = 2;
  std::int64_t group_size = 1;
  std::int64_t bits = 1;
};

Packing packing_of(const Context& op) {
  check(op.has("bits") != op.has("radix") && op.has("radix") == op.has("group_size"),
        "expected either bits, or radix and group_size");
  if (op.has("bits")) {
    const std::int64_t bits = op.integer("bits");
    check(bits >= 1 && bits <= 8, "expected 1 to 8 bits, found {}", bits);
    return {.radix = std::int64_t{1} << bits, .bits = bits};
  }
  const std::int64_t radix = op.integer("radix");
  const std::int64_t group_size = op.integer("group_size");
  check(radix >= 2 && radix <= 256 && group_size >= 1,
        "expected a radix of 2 to 256 and a positive group_size, found {} and {}", radix, group_size);
  const double numbers = std::pow(radix, group_size);
  if (numbers > kExactInDouble)
    unsupported("a group needs more than the 53 bits of Vespa's doubles. Use a smaller group_size");
  return {radix, group_size, std::bit_width(static_cast<std::uint64_t>(numbers) - 1)};
}

std::int64_t groups_for(std::int64_t count, std::int64_t group_size) {
  return (count / group_size) + (count % group_size > 0 ? 1 : 0);
}

Shape with_last(const Value& x, const Shape& last) {
  return joined({x.shape().begin(), x.shape().end() - 1}, last);
}

/// 1, radix, radix^2...
Value place_values(Builder& build, std::int64_t radix, std::int64_t count) {
  std::vector<double> powers{1};
  while (std::ssize(powers) < count) powers.push_back(powers.back() * static_cast<double>(radix));
  return build.constant(ElementType::Double, {count}, powers);
}

/// Along the last axis, each number becomes `count` digits, the lowest first.
Value to_digits(const Value& numbers, std::int64_t radix, std::int64_t count) {
  const auto digit = [&](Expr number, Expr place) {
    return (number - (number % place)) / place % static_cast<double>(radix);
  };
  const Value digits = join(unsqueeze(numbers, {-1}), place_values(numbers.builder(), radix, count), digit);
  return reshape(digits, with_last(numbers, {numbers.size(-1) * count}));
}

/// The reverse. Zeros fill up the last number.
Value from_digits(const Value& digits, std::int64_t radix, std::int64_t count) {
  const std::int64_t numbers = groups_for(digits.size(-1), count);
  const Value filled = pad_axis(digits, -1, 0, (numbers * count) - digits.size(-1));
  const Value rows = reshape(filled, with_last(digits, {numbers, count}));
  return sum(rows * place_values(digits.builder(), radix, count), {-1});
}

std::int64_t word_bits(ElementType type) { return 8 * static_cast<std::int64_t>(byte_size(type)); }

Value packed_axis_last(const Context& op) {
  return move_axis(cast(op.input(0), ElementType::Double), op.integer("axis"), -1);
}

Value pack(Context& op) {
  const Packing packing = packing_of(op);
  const ElementType type = load::element_type_numbered(op.integer("output_type"));
  check(type == ElementType::UInt8 || type == ElementType::UInt32,
        "expected the output_type uint8 or uint32, found {}", to_string(type));
  op.build().require(op.input(0), 0, static_cast<double>(packing.radix - 1));
  const Value groups = from_digits(packed_axis_last(op), packing.radix, packing.group_size);
  const Value words = from_digits(to_digits(groups, 2, packing.bits), 2, word_bits(type));
  return move_axis(retype(words.within(0, Range::of(type).high), type), -1, op.integer("axis"));
}

Value unpack(Context& op) {
  const Packing packing = packing_of(op);
  const std::int64_t count = op.input_integer(1);
  const Value bits = to_digits(packed_axis_last(op), 2, word_bits(op.input(0).type()));
  check(count >= 0 && count <= bits.size(-1), "{} bits cannot hold a count of {}", bits.size(-1), count);
  const std::int64_t used = groups_for(count, packing.group_size) * packing.bits;
  const std::int64_t words = groups_for(used, word_bits(op.input(0).type()));
  check(words == op.input(0).size(op.integer("axis")), "expected {} words for {} codes, found {}", words,
        count, op.input(0).size(op.integer("axis")));
  const Value groups = from_digits(slice(bits, -1, 0, used), 2, packing.bits);
  const Value codes = slice(to_digits(groups, packing.radix, packing.group_size), -1, 0, count);
  return move_axis(retype(codes.within(0, static_cast<double>(packing.radix - 1)), ElementType::UInt8), -1,
                   op.integer("axis"));
}

}  // namespace

void register_packing(Registry& registry) {
  constexpr std::string_view kGroups = "A group of codes may take up to 53 bits";
  registry.add("Pack", pack, kGroups);
  registry.add("Unpack", unpack, kGroups);
}

}  // namespace onnx2expr::ops
