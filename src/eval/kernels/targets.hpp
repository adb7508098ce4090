#pragma once

// Include before any Highway header. It leaves AVX-512, AVX2, NEON and the build's baseline: the other
// targets add build time and no speed, or have vectors of no fixed size, which arrays cannot hold.
#define HWY_DISABLED_TARGETS                                                                         \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_NEON_BF16 | \
   HWY_ALL_SVE | HWY_RVV)
