#include <catch2/catch_test_macros.hpp>

#include "onnx/builder/value.hpp"
#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "opt/optimize.hpp"
#include "support/onnx_text.hpp"
#include "vespa/target.hpp"
#include "vespa_java/judge.hpp"

namespace onnx2expr::testing {
namespace {

using graph::kInfinity;
using graph::kNan;

void check_in_java(std::string_view source, const std::vector<std::vector<Tensor>>& documents) {
  const ir::Program plain = ops::lower(load::load_bytes(model_from_text(source)), {});
  check_program(plain, {}, documents);
  for (const auto& engine : {vespa::java(), vespa::content_node()})
    check_program(opt::optimize(plain, *engine), {}, documents);
}

TEST_CASE("A run-time index out of range means the same in Java") {
  const Tensor data = floats({3, 2}, {1, 2, 3, 4, 5, 6});
  check_in_java(R"(g (float[3,2] x, int64[3,2] i) => (rows, cells, elements, written) {
      rows = Gather(x, i) cells = GatherND(x, i) elements = GatherElements(x, i) written = ScatterElements(x, i, x) })",
                {{data, int64s({3, 2}, {-1, -2, 3, 0, -4, 1})},
                 {data, int64s({3, 2}, {1LL << 32, 0, 0, -(1LL << 40), 2, 2})}});
}

TEST_CASE("NaN, infinity and ties mean the same in Java") {
  check_in_java(
      R"(g (float[3,5] x, float[3,5] z) => (high, low, largest, smallest, first, best, places, chosen, shares, whole, half)
      <int64[1] axes = {1}, int64[1] k = {2}> {
      high = Max(x, z) low = Min(z, x) largest = ReduceMax(x, axes) smallest = ReduceMin(x, axes) first = ArgMax<axis = 1>(x)
      best, places = TopK(x, k) less = Less(x, z) chosen = Where(less, x, z) shares = Softmax(x)
      whole = Cast<to = 6>(x) half = Cast<to = 10>(x) })",
      {{floats({3, 5}, {1, kNan, 2, 2, 0.1, -kInfinity, 3, 3, -2.5, 0, kInfinity, 1e30, -1, 7, 7}),
        floats({3, 5}, {kNan, 1, 2, 3, 0, 0, kInfinity, 1, -3, kNan, 1, 1, -kInfinity, 8, 6})}});
}

}  // namespace
}  // namespace onnx2expr::testing
