// Few operators have a rule for a length that depends on the data. Each of the others must work without one,
// or refuse.
#include <catch2/catch_test_macros.hpp>
#include <limits>

#include "differential/random_graph.hpp"
#include "onnx2expr/error.hpp"
#include "support/models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

/// With a slice of noise along the axis wherever `is_real` is 0.
Tensor among_noise(const Tensor& x, std::int64_t axis, const Integers& is_real, Random& random) {
  Shape shape = x.shape();
  shape[axis] = std::ssize(is_real);
  const std::int64_t run = cell_count({shape.begin() + axis + 1, shape.end()});
  const double noise = is_floating(x.element_type())
                           ? random.one_of({std::numeric_limits<double>::quiet_NaN(), 1000.0, -1000.0})
                           : (x.element_type() == Bool ? 1 : 100);
  std::vector<double> cells(cell_count(shape));
  std::int64_t next = 0;
  for (std::int64_t offset = 0; offset < std::ssize(cells); ++offset)
    cells[offset] = is_real[offset / run % shape[axis]] != 0 ? x.at(next++) : noise;
  return Tensor::from_doubles(x.element_type(), shape, cells);
}

/// A graph with the same outputs, in which a mask picks the slices of some inputs from among noise.
RandomGraph with_picked_inputs(const RandomGraph& graph, Random random) {
  RandomGraph picked = graph;
  picked.options = {};
  Integers is_real;
  std::int64_t length = -1;
  for (const auto& [name, value] : graph.inputs) {
    if (value.rank() == 0 || value.size() == 0) continue;
    const std::int64_t axis = random.between(0, value.rank() - 1);
    if (length < 0) {
      length = value.shape()[axis];
      for (const std::int64_t place : random.permutation(length + 2))
        is_real.push_back(place < length ? 1 : 0);
      picked.inputs["is_real"] = Tensor::from_int64s(Bool, {length + 2}, is_real);
    }
    if (value.shape()[axis] != length) continue;
    picked.inputs.erase(name);
    picked.inputs[name + "_noisy"] = among_noise(value, axis, is_real, random);
    picked.nodes.insert(picked.nodes.begin(),
                        text("{0} = Compress <axis = {1}> ({0}_noisy, is_real)", name, axis));
  }
  for (Wire& output : picked.outputs) {
    picked.constants[output.name + "_shape"] = int64s({output.value.rank()}, output.value.shape());
    picked.nodes.push_back(text("{0}_fixed = Reshape({0}, {0}_shape)", output.name));
    output.name += "_fixed";
  }
  return picked;
}

bool is_refused(const RandomGraph& graph) {
  try {
    shipped_program(graph.model(), {.optimize = false});
    return false;
  } catch (const Error& error) {
    INFO(error.what());
    CHECK(error.kind() == ErrorKind::Unsupported);
    return true;
  }
}

TEST_CASE("Random graphs on picked slices are right, or refused", "[picked]") {
  constexpr int kCompressSince = 9;
  int tried = 0;
  int compiled = 0;
  for (const std::uint64_t seed : seeds_to_run(2)) {
    const RandomGraph graph = random_graph(seed, 2);
    if (graph.nodes.empty() || graph.opset < kCompressSince) continue;
    const RandomGraph picked = with_picked_inputs(graph, Random(seed));
    if (!picked.inputs.contains("is_real")) continue;
    CAPTURE(seed);
    INFO(picked.description());
    ++tried;
    if (is_refused(picked)) continue;
    ++compiled;
    picked.check_outputs();
  }
  CHECK(2 * compiled >= tried);
}

}  // namespace
}  // namespace onnx2expr::testing
