#include "eval/kernels/convert.hpp"

#include <algorithm>

namespace onnx2expr::eval {
namespace {

constexpr std::int64_t kUnitCells = 16384;

template <class From, class To>
void convert(const From* __restrict from, To* __restrict to, std::int64_t count) {
  // Groups of a fixed size become vector instructions without a cost model that favours them.
  constexpr std::int64_t kGroup = 8;
  std::int64_t at = 0;
  for (; at + kGroup <= count; at += kGroup) {
#pragma GCC unroll 8
    for (std::int64_t each = 0; each < kGroup; ++each) to[at + each] = static_cast<To>(from[at + each]);
  }
  for (; at < count; ++at) to[at] = static_cast<To>(from[at]);
}

template <class From, class To>
void convert_bytes(const std::byte* from, std::byte* to, std::int64_t begin, std::int64_t end) {
  convert(as<From>(from) + begin, as<To>(to) + begin, end - begin);
}

template <class To>
ConvertKernel::Routine routine_from(ElementType type) {
  switch (type) {
    case ElementType::Bool:
    case ElementType::UInt8: return convert_bytes<std::uint8_t, To>;
    case ElementType::Int8: return convert_bytes<std::int8_t, To>;
    case ElementType::Int32: return convert_bytes<std::int32_t, To>;
    case ElementType::Int64: return convert_bytes<std::int64_t, To>;
    case ElementType::Float: return convert_bytes<float, To>;
    case ElementType::Double: return convert_bytes<double, To>;
    default: return nullptr;
  }
}

}  // namespace

bool ConvertKernel::reads(ElementType type) { return routine_from<float>(type) != nullptr; }

Status ConvertKernel::validate(const Spec& spec) {
  if (!reads(spec.from)) return std::unexpected("a conversion cannot read this element type");
  if (spec.to != ElementType::Float && spec.to != ElementType::Double) {
    return std::unexpected("a conversion gives float or double");
  }
  if (spec.cells < 1) return std::unexpected("a conversion needs cells");
  return {};
}

ConvertKernel::ConvertKernel(const Spec& spec)
    : cells_(spec.cells),
      routine_(spec.to == ElementType::Float ? routine_from<float>(spec.from)
                                             : routine_from<double>(spec.from)) {
  units_ = divide_up(cells_, kUnitCells);
  cycles_ = static_cast<double>(cells_) / 2;
}

void ConvertKernel::run(const Buffers& buffers, Window window) const {
  routine_(buffers.inputs[0], buffers.output, window.begin * kUnitCells,
           std::min(cells_, window.end * kUnitCells));
}

}  // namespace onnx2expr::eval
