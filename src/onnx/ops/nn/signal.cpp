#include <algorithm>
#include <numbers>

#include "onnx/ops/family.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::ops {
namespace {

struct Transform {
  /// The period. A shorter signal is padded with zeros, and a longer one is cut.
  std::int64_t length = 0;
  bool is_inverse = false;
  /// The spectrum has its first half only, and the signal is real.
  bool is_one_sided = false;

  std::int64_t half() const { return length / 2 + 1; }
};

/// The cosines or the sines, as [input position, output position].
Value waves(Builder& build, const Transform& transform, const Shape& shape, ir::UnaryOp function) {
  const auto length = static_cast<double>(transform.length);
  const double turn = (transform.is_inverse ? 2 : -2) * std::numbers::pi / length;
  return build.generate(ElementType::Double, shape, [&](const Indices& i) {
    const Expr wave = ir::unary(function, i[0] * i[1] % length * turn);
    if (!transform.is_inverse) return wave;
    if (!transform.is_one_sided) return wave / length;
    // A frequency stands for its mirror image too, unless it is its own.
    return wave * choose(equal(i[0] * 2 % length, 0), 1 / length, 2 / length);
  });
}

/// Along the last axis but one. The last holds the real part, and perhaps the imaginary one.
/// It computes in doubles, because most of a sum cancels.
Value fourier(const Value& x, const Transform& transform) {
  check(transform.length > 0, "expected a positive length to transform, found {}", transform.length);
  check(x.size(-1) == 1 || x.size(-1) == 2, "expected a last axis of 1 (real) or 2 (complex), found shape {}",
        to_string(x.shape()));
  const bool reads_half = transform.is_one_sided && transform.is_inverse;
  const bool writes_half = transform.is_one_sided && !transform.is_inverse;
  const Shape shape{std::min(x.size(-2), reads_half ? transform.half() : transform.length),
                    writes_half ? transform.half() : transform.length};
  const Value signal = cast(slice(x, -2, 0, shape[0]), ElementType::Double);
  const Value cosines = waves(x.builder(), transform, shape, ir::UnaryOp::Cos);
  const Value sines = waves(x.builder(), transform, shape, ir::UnaryOp::Sin);
  Value real = matmul(take(signal, -1, 0), cosines);
  Value imaginary = matmul(take(signal, -1, 0), sines);
  if (x.size(-1) == 2) {
    real = real - matmul(take(signal, -1, 1), sines);
    imaginary = imaginary + matmul(take(signal, -1, 1), cosines);
  }
  return cast(reads_half ? unsqueeze(real, {-1}) : stack({real, imaginary}, -1), x.type());
}

Value lower_dft(Context& op) {
  const Value x = expect_rank_from(op.input(0), "input", 2);
  const int axis = x.axis(op.has_input(2) ? op.input_integer(2) : op.integer("axis", -2));
  check(axis < x.rank() - 1, "expected an axis before the last, which holds the complex parts; found {}",
        axis);
  Transform transform{x.size(axis), op.flag("inverse"), op.flag("onesided")};
  if (transform.is_inverse && transform.is_one_sided) transform.length = 2 * (x.size(axis) - 1);
  if (op.has_input(1)) transform.length = op.input_integer(1);
  return move_axis(fourier(move_axis(x, axis, -2), transform), -2, axis);
}

Value lower_stft(Context& op) {
  const Value signal = expect_rank(op.input(0), "signal", 3);
  const Value window = op.optional_input(2);
  const std::int64_t step = op.input_integer(1);
  const std::int64_t length = op.has_input(3) ? op.input_integer(3) : window ? window.size() : signal.size(1);
  check(step > 0 && length > 0 && length <= signal.size(1),
        "expected a positive frame_step and a frame_length of 1 to {}, found {} and {}", signal.size(1), step,
        length);
  Value frames = windows(swap_axes(signal, 1, 2), {length}, {step}, {1});
  if (window) frames = frames * expect_shape(window, "window", {length});
  return fourier(move_axis(frames, 1, -1), {length, false, op.flag("onesided")});
}

Value lower_mel_weight_matrix(Context& op) {
  const std::int64_t bands = op.input_integer(0);
  const std::int64_t length = op.input_integer(1);
  check(std::min(bands, length) > 0 && std::max(bands, length) <= limits::kCells,
        "expected a num_mel_bins and a dft_length from 1 to {}, found {} and {}", limits::kCells, bands,
        length);
  const auto number = [&](int position) {
    return reshape(cast(op.input(position), ElementType::Double), {});
  };
  // The mel scale, less a factor that cancels.
  const Value low = log(number(3) / 700 + 1);
  const Value high = log(number(4) / 700 + 1);
  const Value mels = op.build().iota(bands + 2) * ((high - low) / static_cast<double>(bands + 2)) + low;
  const Value edges = floor((exp(mels) - 1) * 700 * static_cast<double>(length + 1) / number(2));

  const Value left = slice(edges, 0, 0, bands);
  const Value center = slice(edges, 0, 1, bands + 1);
  const Value right = slice(edges, 0, 2, bands + 2);
  const Value bins = along(op.build().iota(length / 2 + 1), 0, 2);
  const Value slopes =
      select(bins < center, (bins - left) / (center - left), (right - bins) / (right - center));
  return cast(select(equal(bins, center), 1, relu(slopes)),
              load::element_type_numbered(op.integer("output_datatype")));
}

Value lower_hamming_window(Context& op) {
  const std::int64_t size = op.input_integer(0);
  check(size >= 0, "expected a size that is not negative, found {}", size);
  const auto period = static_cast<double>(op.flag("periodic") ? size : size - 1);
  const Value angles = cast(op.build().iota(size), ElementType::Double) * (2 * std::numbers::pi) / period;
  // The coefficients became attributes, with other defaults, in opset 29.
  return cast(op.number("alpha", 25.0 / 46) - apply(ir::UnaryOp::Cos, angles) * op.number("beta", 21.0 / 46),
              load::element_type_numbered(op.integer("output_datatype")));
}

}  // namespace

void register_signal(Registry& registry) {
  registry.add("DFT", lower_dft, "A matrix product, so its cost grows with the square of the length");
  registry.add("STFT", lower_stft);
  registry.add("MelWeightMatrix", lower_mel_weight_matrix);
  registry.expand("BlackmanWindow");
  registry.add("HammingWindow", lower_hamming_window);
  registry.expand("HannWindow");
}

}  // namespace onnx2expr::ops
