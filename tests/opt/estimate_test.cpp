#include "vespa/estimate.hpp"

#include <catch2/catch_test_macros.hpp>

#include "support/harness.hpp"
#include "support/meaning.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("estimate_onnx: classes that share their trees are walked once") {
  Harness harness;
  harness.add_input("x", {}, {0});
  const auto cost = [&](int first_threshold, int leaf) {
    const std::string first = "if(x < 1, 1, 2) + if(x < 2, 3, 4)";
    const std::string second = text("if(x < {}, {}, 2) + if(x < 2, 3, 4)", first_threshold, leaf);
    return vespa::estimate_onnx(
        harness.program_of(with_meaning(harness.parse(text("({}) * ({})", first, second)))));
  };
  CHECK(cost(1, 5) == cost(1, 1));
  CHECK(cost(7, 5) > cost(1, 1));
}

}  // namespace
}  // namespace onnx2expr::testing
