#include "eval/kernels/copy_routines.hpp"

#include <algorithm>
#include <cstring>

#include "eval/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eval/kernels/copy_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnx2expr::eval::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<std::uint8_t> kBytes;
constexpr auto kVectorBytes = static_cast<std::int64_t>(hn::MaxLanes(kBytes));
/// A pattern of this size stays in the first cache while it is copied.
constexpr std::int64_t kPatternBytes = 8192;

/// Covers a run of `kPiece` bytes or more with pieces, of which the last may overlap.
template <std::int64_t kPiece>
HWY_INLINE void copy_pieces(std::byte* to, const std::byte* from, std::int64_t run) {
  constexpr hn::FixedTag<std::uint8_t, kPiece> kTag;
  const auto move = [&](std::int64_t at) HWY_ATTR {
    hn::StoreU(hn::LoadU(kTag, reinterpret_cast<const std::uint8_t*>(from + at)), kTag,
               reinterpret_cast<std::uint8_t*>(to + at));
  };
  for (std::int64_t at = 0; at < run - kPiece; at += kPiece) move(at);
  move(run - kPiece);
}

/// `kRun` is the run's size, or 0 for any size.
template <std::int64_t kRun>
HWY_INLINE void copy_run(std::byte* to, const std::byte* from, std::int64_t run) {
  if constexpr (kRun != 0) {
    std::memcpy(to, from, kRun);
  } else if (run > 4 * kShortRun || run < 4) {
    std::memcpy(to, from, static_cast<std::size_t>(run));
  } else if (run >= kVectorBytes) {
    copy_pieces<kVectorBytes>(to, from, run);
  } else if (run >= 16) {
    copy_pieces<16>(to, from, run);
  } else {
    copy_pieces<4>(to, from, run);
  }
}

template <class Word>
HWY_INLINE void repeat_word(std::byte* to, const std::byte* from, std::int64_t count) {
  constexpr std::int64_t kWord = sizeof(Word);
  Word word;
  std::memcpy(&word, from, kWord);
  const std::int64_t bytes = count * kWord;
  if (bytes < kVectorBytes) {
    for (std::int64_t at = 0; at < bytes; at += kWord) std::memcpy(to + at, &word, kWord);
    return;
  }
  const auto pattern = hn::BitCast(kBytes, hn::Set(hn::ScalableTag<Word>(), word));
  auto* output = reinterpret_cast<std::uint8_t*>(to);
  if (bytes > kPatternBytes && hn::AllTrue(kBytes, hn::Eq(pattern, hn::Broadcast<0>(pattern)))) {
    std::memset(to, hn::GetLane(pattern), static_cast<std::size_t>(bytes));
    return;
  }
  HWY_UNROLL(4)
  for (std::int64_t at = 0; at < bytes - kVectorBytes; at += kVectorBytes) {
    hn::StoreU(pattern, kBytes, output + at);
  }
  hn::StoreU(pattern, kBytes, output + bytes - kVectorBytes);
}

void repeat_run(std::byte* to, const std::byte* from, std::int64_t run, std::int64_t count) {
  switch (run) {
    case 1: return repeat_word<std::uint8_t>(to, from, count);
    case 2: return repeat_word<std::uint16_t>(to, from, count);
    case 4: return repeat_word<std::uint32_t>(to, from, count);
    case 8: return repeat_word<std::uint64_t>(to, from, count);
    default: break;
  }
  // Reading back bytes that were only just written stalls, so the first copies all come from the source.
  const std::int64_t bytes = run * count;
  std::int64_t done = 0;
  for (; done < bytes && (done < 2 * kShortRun || run >= kPatternBytes); done += run) {
    copy_run<0>(to + done, from, run);
  }
  for (std::int64_t pattern = done; done < bytes;) {
    const std::int64_t part = std::min(pattern, bytes - done);
    std::memcpy(to + done, to, static_cast<std::size_t>(part));
    done += part;
    if (pattern < kPatternBytes) pattern = done;
  }
}

/// `Word` has the size of the run, or is void for any size.
template <class Word>
void repeat_plane(const Plane& plane, std::byte* to, const std::byte* from) {
  const auto [rows, columns, run] = plane;
  for (std::int64_t row = 0; row < rows.size; ++row, to += rows.to, from += rows.from) {
    if constexpr (std::is_void_v<Word>) {
      repeat_run(to, from, run, columns.size);
    } else {
      repeat_word<Word>(to, from, columns.size);
    }
  }
}

template <std::int64_t kRun>
void copy_plane(const Plane& plane, std::byte* to, const std::byte* from) {
  const auto [rows, columns, run] = plane;
  for (std::int64_t row = 0; row < rows.size; ++row, to += rows.to, from += rows.from) {
    for (std::int64_t column = 0; column < columns.size; ++column) {
      copy_run<kRun>(to + column * columns.to, from + column * columns.from, run);
    }
  }
}

/// Four rows and columns of 4-byte cells. The strides are in cells.
HWY_INLINE void transpose_block(float* to, std::int64_t to_stride, const float* from, std::int64_t stride) {
  constexpr hn::FixedTag<float, 4> kTag;
  const auto first = hn::LoadU(kTag, from);
  const auto second = hn::LoadU(kTag, from + stride);
  const auto third = hn::LoadU(kTag, from + 2 * stride);
  const auto fourth = hn::LoadU(kTag, from + 3 * stride);
  const auto low_even = hn::InterleaveLower(kTag, first, third);
  const auto low_odd = hn::InterleaveLower(kTag, second, fourth);
  const auto high_even = hn::InterleaveUpper(kTag, first, third);
  const auto high_odd = hn::InterleaveUpper(kTag, second, fourth);
  hn::StoreU(hn::InterleaveLower(kTag, low_even, low_odd), kTag, to);
  hn::StoreU(hn::InterleaveUpper(kTag, low_even, low_odd), kTag, to + to_stride);
  hn::StoreU(hn::InterleaveLower(kTag, high_even, high_odd), kTag, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(kTag, high_even, high_odd), kTag, to + 3 * to_stride);
}

/// The input runs along the rows, and the output along the columns.
void transpose_plane(const Plane& plane, std::byte* to, const std::byte* from) {
  constexpr std::int64_t kBand = 32;
  const auto [rows, columns, run] = plane;
  if (rows.size < 4 || columns.size < 4) return copy_plane<4>(plane, to, from);
  for (std::int64_t band = 0; band < columns.size; band += kBand) {
    const std::int64_t band_end = std::min(columns.size, band + kBand);
    for (std::int64_t next_row = 0; next_row < rows.size; next_row += 4) {
      const std::int64_t row = std::min(next_row, rows.size - 4);
      for (std::int64_t next_column = band; next_column < band_end; next_column += 4) {
        const std::int64_t column = std::min(next_column, columns.size - 4);
        transpose_block(reinterpret_cast<float*>(to + row * rows.to) + column, rows.to / 4,
                        reinterpret_cast<const float*>(from + column * columns.from) + row, columns.from / 4);
      }
    }
  }
}

template <std::int64_t kRun>
void pick_runs(std::byte* to, const std::byte* from, std::int64_t run, const std::int64_t* offsets,
               std::int64_t count) {
  if constexpr (kRun != 0) run = kRun;
  for (std::int64_t at = 0; at < count; ++at, to += run) {
    if (HWY_UNLIKELY(offsets[at] == kMissing)) {
      std::memset(to, 0, static_cast<std::size_t>(run));
    } else {
      copy_run<kRun>(to, from + offsets[at], run);
    }
  }
}

PlaneRoutine choose_plane(const Plane& plane) {
  if (plane.columns.from == 0 && plane.columns.to == plane.run) {
    switch (plane.run) {
      case 1: return repeat_plane<std::uint8_t>;
      case 2: return repeat_plane<std::uint16_t>;
      case 4: return repeat_plane<std::uint32_t>;
      case 8: return repeat_plane<std::uint64_t>;
      default: return repeat_plane<void>;
    }
  }
  const bool transposes =
      plane.columns.to == 4 && plane.rows.from == 4 && plane.rows.to % 4 == 0 && plane.columns.from % 4 == 0;
  switch (plane.run) {
    case 1: return copy_plane<1>;
    case 2: return copy_plane<2>;
    case 4: return transposes ? transpose_plane : copy_plane<4>;
    case 8: return copy_plane<8>;
    default: return copy_plane<0>;
  }
}

RepeatRoutine choose_repeat() { return repeat_run; }

PickRoutine choose_pick(std::int64_t run) {
  switch (run) {
    case 1: return pick_runs<1>;
    case 2: return pick_runs<2>;
    case 4: return pick_runs<4>;
    case 8: return pick_runs<8>;
    default: return pick_runs<0>;
  }
}

}  // namespace
}  // namespace onnx2expr::eval::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnx2expr::eval {

HWY_EXPORT(choose_plane);
HWY_EXPORT(choose_repeat);
HWY_EXPORT(choose_pick);

PlaneRoutine plane_routine(const Plane& plane) { return HWY_DYNAMIC_DISPATCH(choose_plane)(plane); }
RepeatRoutine repeat_routine() { return HWY_DYNAMIC_DISPATCH(choose_repeat)(); }
PickRoutine pick_routine(std::int64_t run) { return HWY_DYNAMIC_DISPATCH(choose_pick)(run); }

}  // namespace onnx2expr::eval
#endif
