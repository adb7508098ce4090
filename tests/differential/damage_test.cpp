#include <catch2/catch_test_macros.hpp>
#include <cctype>

#include "differential/random_graph.hpp"
#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "onnx2expr/error.hpp"

namespace onnx2expr::testing {
namespace {

std::int64_t awkward_integer(Random& random) {
  return random.one_of<std::int64_t>({0, 0, -1, 1, 2, 3, -7, 64, 1 << 30, INT64_MAX, INT64_MIN + 1});
}

/// Replaces one of the integers in the attributes, if there are any.
void damage_attribute(Random& random, std::string& node) {
  std::vector<std::size_t> starts;
  for (std::size_t i = 1; i < node.size(); ++i) {
    if (std::isdigit(node[i]) != 0 && std::string_view(" [,").contains(node[i - 1])) starts.push_back(i);
  }
  if (starts.empty()) return;
  const std::size_t start = random.one_of(starts);
  node.replace(start, node.find_first_not_of("0123456789", start) - start,
               std::to_string(awkward_integer(random)));
}

void damage_tensor(Random& random, Tensors& tensors) {
  if (tensors.empty()) return;
  Tensor& tensor = std::next(tensors.begin(), random.between(0, std::ssize(tensors) - 1))->second;
  Shape shape = tensor.shape();
  Integers cells = tensor.to_int64s();
  if (!cells.empty() && random.chance(40)) {
    cells[random.between(0, std::ssize(cells) - 1)] = awkward_integer(random);
  } else if (!shape.empty() && random.chance(60)) {
    shape[random.between(0, std::ssize(shape) - 1)] = random.between(0, 3);
  } else {
    shape.resize(random.between(0, 4), 1);
  }
  cells.resize(cell_count(shape), 1);
  tensor = Tensor::from_int64s(random.chance(15) ? random.one_of(all_types()) : tensor.element_type(), shape,
                               cells);
}

bool is_refused(const RandomGraph& graph) {
  const std::string model = graph.model();
  try {
    ops::lower(load::load_bytes(model), {});
    return false;
  } catch (const Error& error) {
    // That kind is for expression text. Here it would be a fault of ours, in words that mean nothing to the
    // user.
    CAPTURE(error.what());
    CHECK(error.kind() != ErrorKind::BadExpression);
    return true;
  }
}

}  // namespace

TEST_CASE("A damaged graph compiles or gets an Error") {
  int refusals = 0;
  for (const std::uint64_t seed : seeds_to_run(1)) {
    const RandomGraph sound = random_graph(seed, 2);
    Random random(seed);
    for (int round = 0; round < 10 && !sound.nodes.empty(); ++round) {
      RandomGraph graph = sound;
      if (random.chance(40)) damage_attribute(random, graph.nodes.front());
      if (random.chance(60)) damage_tensor(random, graph.constants);
      if (random.chance(40)) damage_tensor(random, graph.inputs);
      CAPTURE(seed, round);
      INFO(graph.description());
      CHECK_NOTHROW(refusals += is_refused(graph) ? 1 : 0);
    }
  }
  CHECK(refusals > 0);
}

}  // namespace onnx2expr::testing
