#pragma once

#include <cstdint>
#include <vector>

#include "verify/rows.hpp"
#include "verify/subject.hpp"

namespace onnx2expr::verify {

/// The documents to verify on when the user gives none, plain samples first. Each kind has a block of its
/// own, so that huge values widen no tolerance for tiny ones. Adds to the pool of the lowered program.
std::vector<Rows> seeded_blocks(const Subject& subject, std::uint64_t seed);

}  // namespace onnx2expr::verify
