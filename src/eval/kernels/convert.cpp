#include "eval/kernels/convert.hpp"

#include <algorithm>

namespace onnx2expr::eval {
namespace {

constexpr std::int64_t kUnitCells = 16384;

template <class From, class To>
void convert(const std::byte* __restrict input, std::byte* __restrict output, std::int64_t begin,
             std::int64_t end) {
  const From* from = as<From>(input);
  To* to = as<To>(output);
  // Groups of a fixed size become vector instructions without a cost model that favours them.
  constexpr std::int64_t kGroup = 8;
  std::int64_t at = begin;
  for (; at + kGroup <= end; at += kGroup) {
#pragma GCC unroll 8
    for (std::int64_t each = 0; each < kGroup; ++each) to[at + each] = static_cast<To>(from[at + each]);
  }
  for (; at < end; ++at) to[at] = static_cast<To>(from[at]);
}

template <class To>
ConvertKernel::Routine routine_from(ElementType type) {
  switch (type) {
    case ElementType::Bool:
    case ElementType::UInt8: return convert<std::uint8_t, To>;
    case ElementType::Int8: return convert<std::int8_t, To>;
    case ElementType::Int32: return convert<std::int32_t, To>;
    case ElementType::Int64: return convert<std::int64_t, To>;
    case ElementType::Float: return convert<float, To>;
    case ElementType::Double: return convert<double, To>;
    default: return nullptr;
  }
}

}  // namespace

bool ConvertKernel::reads(ElementType type) { return routine_from<float>(type) != nullptr; }

ConvertKernel::ConvertKernel(const Spec& spec)
    : cells_(spec.cells),
      routine_(spec.to == ElementType::Float ? routine_from<float>(spec.from)
                                             : routine_from<double>(spec.from)) {
  require(reads(spec.from), "a conversion cannot read this element type");
  require(spec.to == ElementType::Float || spec.to == ElementType::Double,
          "a conversion gives float or double");
  require(spec.cells >= 1, "a conversion needs cells");
  units_ = divide_up(cells_, kUnitCells);
  cycles_ = static_cast<double>(cells_) / 2;
}

void ConvertKernel::run(const Buffers& buffers, Window window) const {
  routine_(buffers.inputs[0], buffers.output, window.begin * kUnitCells,
           std::min(cells_, window.end * kUnitCells));
}

}  // namespace onnx2expr::eval
