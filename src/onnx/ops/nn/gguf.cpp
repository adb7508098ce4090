#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "onnx/ops/family.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::ops {
namespace {

using Block = std::span<const std::uint8_t>;

float number_at(Block block, int offset, ElementType type = ElementType::Float16) {
  return static_cast<float>(Tensor::borrow(type, {}, &block[offset]).at(0));
}

/// The `i`th of the codes that start at `offset`. Each run of bytes gives the lowest bits of all its bytes
/// first, then the next bits, and so on.
int code(Block block, int offset, int bits, int run, int i) {
  const int in_byte = 8 / bits;
  const int byte = block[offset + (i / (run * in_byte) * run) + (i % run)];
  return (byte >> (i / run % in_byte * bits)) & ((1 << bits) - 1);
}

int signed_byte(Block block, int offset) { return static_cast<std::int8_t>(block[offset]); }

/// The float16 at `offset`, times whole numbers.
float scaled(Block block, int offset, int first, int second = 1) {
  return number_at(block, offset) * static_cast<float>(first) * static_cast<float>(second);
}

/// The fifth bits come first.
int five_bits(Block block, int offset, int i) {
  return code(block, offset + 4, 4, 16, i) + (16 * code(block, offset, 1, 1, i));
}

float nonlinear_level(Block block, int i) {
  constexpr std::array kLevels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return scaled(block, 0, kLevels[code(block, 2, 4, 16, i)]);
}

/// A 4-bit float, times a power of two that the block shares.
float microscaled(Block block, int i) {
  constexpr std::array kSizes{0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F};
  const int bits = code(block, 1, 4, 16, i);
  return std::ldexp(bits < 8 ? kSizes[bits] : -kSizes[bits - 8], block[0] - 127);
}

float q2_k(Block block, int i) {
  return scaled(block, 80, block[i / 16] & 15, code(block, 16, 2, 32, i)) -
         scaled(block, 82, block[i / 16] >> 4);
}

float q3_k(Block block, int i) {
  const int scale = code(block, 96, 4, 8, i / 16) + (16 * code(block, 104, 2, 4, i / 16)) - 32;
  return scaled(block, 108, scale, code(block, 32, 2, 32, i) + (4 * code(block, 0, 1, 32, i)) - 4);
}

/// Each 32 weights have a scale and a minimum of 6 bits. The last four pairs lie in the bits that are left.
float with_scale_and_minimum(Block block, int i, int level) {
  const int group = i / 32;
  const auto six_bits = [&](int which) {
    const int byte = block[4 + (4 * which) + (group % 4)];
    return group < 4 ? byte & 63 : code(block, 12, 4, 4, (4 * which) + (group % 4)) + (16 * (byte >> 6));
  };
  return scaled(block, 0, six_bits(0), level) - scaled(block, 2, six_bits(1));
}

float q4_k(Block block, int i) { return with_scale_and_minimum(block, i, code(block, 16, 4, 32, i)); }

float q5_k(Block block, int i) {
  return with_scale_and_minimum(block, i, code(block, 48, 4, 32, i) + (16 * code(block, 16, 1, 32, i)));
}

float q6_k(Block block, int i) {
  const int level = code(block, 0, 4, 64, i) + (16 * code(block, 128, 2, 32, i)) - 32;
  return scaled(block, 208, signed_byte(block, 192 + (i / 16)), level);
}

float q8_k(Block block, int i) {
  return number_at(block, 0, ElementType::Float) * static_cast<float>(signed_byte(block, 4 + i));
}

struct Format {
  std::string_view name;
  /// Of one block.
  int weights;
  int bytes;
  float (*weight)(Block block, int i);
};

constexpr std::array kFormats{
    Format{"gguf:q4_0", 32, 18, [](Block b, int i) { return scaled(b, 0, code(b, 2, 4, 16, i) - 8); }},
    Format{"gguf:q4_1", 32, 20,
           [](Block b, int i) { return scaled(b, 0, code(b, 4, 4, 16, i)) + number_at(b, 2); }},
    Format{"gguf:q5_0", 32, 22, [](Block b, int i) { return scaled(b, 0, five_bits(b, 2, i) - 16); }},
    Format{"gguf:q5_1", 32, 24,
           [](Block b, int i) { return scaled(b, 0, five_bits(b, 4, i)) + number_at(b, 2); }},
    Format{"gguf:q8_0", 32, 34, [](Block b, int i) { return scaled(b, 0, signed_byte(b, 2 + i)); }},
    Format{"gguf:q8_1", 32, 36, [](Block b, int i) { return scaled(b, 0, signed_byte(b, 4 + i)); }},
    Format{"gguf:q2_k", 256, 84, q2_k},
    Format{"gguf:q3_k", 256, 110, q3_k},
    Format{"gguf:q4_k", 256, 144, q4_k},
    Format{"gguf:q5_k", 256, 176, q5_k},
    Format{"gguf:q6_k", 256, 210, q6_k},
    Format{"gguf:q8_k", 256, 292, q8_k},
    Format{"gguf:iq4_nl", 32, 18, nonlinear_level},
    Format{"gguf:mxfp4", 32, 17, microscaled},
};

const Format& format_named(const std::string& name) {
  std::vector<std::string> known;
  for (const Format& format : kFormats) {
    if (known.emplace_back(format.name) == name) return format;
  }
  unsupported("the format '{}' is not supported. Quantize the model to one of {}", name, quoted_names(known));
}

Value lower_dequantize_packed(Context& op) {
  const std::string name = op.string("format");
  const Format& format = format_named(name);
  const Shape& shape = op.integers("shape");
  check(!shape.empty() && std::ranges::min(shape) >= 0 && shape.back() % format.weights == 0,
        "expected a shape that ends in a multiple of {}, found {}", format.weights, to_string(shape));
  const ElementType type = load::element_type_numbered(op.integer("output_dtype"));
  check(is_floating(type), "expected a floating output_dtype, found {}", to_string(type));
  const Value x = expect_shape(op.input(0), "x", {cell_count(shape) / format.weights * format.bytes});
  const Block bytes = x.constant().cells<std::uint8_t>();
  std::vector<double> weights;
  for (std::int64_t start = 0; start < x.size(); start += format.bytes) {
    for (int i = 0; i < format.weights; ++i)
      weights.push_back(format.weight(bytes.subspan(start, format.bytes), i));
  }
  return op.build().constant(type, shape, weights);
}

}  // namespace

void register_gguf(Registry& registry) {
  registry.add("DequantizePacked", lower_dequantize_packed,
               "The formats `q4_0` to `q8_1`, `q2_k` to `q8_k`, `iq4_nl` and `mxfp4`. The input must be "
               "known at compile time");
}

}  // namespace onnx2expr::ops
