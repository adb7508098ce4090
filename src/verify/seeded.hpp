#pragma once

#include <cstdint>
#include <vector>

#include "io/data/rows.hpp"
#include "verify/subject.hpp"

namespace onnx2expr::verify {

struct Seeded {
  io::Rows rows;
  /// The values are so large or so small that the model may have no finite result for them.
  bool is_extreme = false;
};

/// The documents to verify on when the user gives none, plain samples first. Each kind has a block of its
/// own, so that huge values widen no tolerance for tiny ones. Adds to the pool of the lowered program.
std::vector<Seeded> seeded_blocks(const Subject& subject, std::uint64_t seed);

}  // namespace onnx2expr::verify
