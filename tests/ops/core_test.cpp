#include <algorithm>
#include <random>

#include "onnx/builder/value.hpp"
#include "onnx/load/file.hpp"
#include "ops/operands.hpp"

namespace onnx2expr::testing {
namespace {

constexpr int kNumericTypes = static_cast<int>(ElementType::String);
constexpr int kMaxRank = 12;
constexpr Closeness kExact{0, 0};

class Dice {
 public:
  explicit Dice(int seed) : random_(seed) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }

  /// Mostly ones at a high rank, so that the tensor stays small.
  Shape shape(std::int64_t rank, std::int64_t largest = 3) {
    Shape sizes(rank, 1);
    for (std::int64_t& size : sizes) size = between(1, rank) <= 3 ? between(1, largest) : 1;
    return sizes;
  }

  /// From the whole of the type's range, as far as a double holds it.
  Tensor tensor(ElementType type, const Shape& shape) {
    const graph::Range range = graph::Range::of(type);
    const auto low = static_cast<std::int64_t>(std::max(range.low, -0x1p52));
    const auto high = static_cast<std::int64_t>(std::min(range.high, 0x1p52));
    std::vector<double> cells(cell_count(shape));
    for (double& cell : cells)
      cell = static_cast<double>(between(low, high)) * (is_floating(type) ? 0x1p-40 : 1);
    return Tensor::from_doubles(type, shape, cells);
  }

 private:
  std::mt19937_64 random_;
};

Shape address_of(std::int64_t offset, const Shape& shape) {
  Shape address(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; offset /= shape[axis])
    address[axis] = offset % shape[axis];
  return address;
}

std::int64_t offset_of(const Shape& address, const Shape& shape) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) offset = (offset * shape[axis]) + address[axis];
  return offset;
}

/// The specification of a data movement: where each cell of the result comes from.
template <class Source>
Tensor moved(const Tensor& data, const Shape& shape, const Source& source) {
  std::vector<double> cells(cell_count(shape));
  for (std::int64_t offset = 0; offset < std::ssize(cells); ++offset)
    cells[offset] = data.at(offset_of(source(address_of(offset, shape)), data.shape()));
  return Tensor::from_doubles(data.element_type(), shape, cells);
}

/// Each numeric type meets each rank.
template <class Check>
void for_types_and_ranks(const Check& check) {
  for (int seed = 0; seed < kNumericTypes * (kMaxRank + 1); ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    check(dice, static_cast<ElementType>(seed % kNumericTypes), seed / kNumericTypes);
  }
}

TEST_CASE("Tile repeats every type at every rank") {
  for_types_and_ranks([](Dice& dice, ElementType type, int rank) {
    const Tensor x = dice.tensor(type, dice.shape(rank));
    Shape repeats = dice.shape(rank);
    if (rank > 0 && dice.between(0, 15) == 0) repeats.back() = 0;
    Shape shape = x.shape();
    for (int axis = 0; axis < rank; ++axis) shape[axis] *= repeats[axis];
    const Tensor expected = moved(x, shape, [&](Shape address) {
      for (int axis = 0; axis < rank; ++axis) address[axis] %= x.shape()[axis];
      return address;
    });
    const Tensors operands{{"x", x}, {"r", int64s({rank}, repeats)}};
    const Nodes tile{"y = Tile(x, r)"};
    check_outputs(tile.model(operands, operands), {}, {expected}, {}, kExact);
    check_outputs(tile.model(operands), operands, {expected}, {.pins = {{"r", operands.at("r")}}}, kExact);
  });
}

TEST_CASE("GatherND reads every type at every rank") {
  for_types_and_ranks([](Dice& dice, ElementType type, int rank) {
    if (rank == 0) return;
    const Tensor data = dice.tensor(type, dice.shape(rank, 4));
    const std::int64_t batch_dims = dice.between(0, std::min(rank - 1, 3));
    const std::int64_t depth = dice.between(1, rank - batch_dims);
    Shape outer(data.shape().begin(), data.shape().begin() + batch_dims);
    outer.append_range(dice.shape(dice.between(0, 2)));
    Shape tuples(cell_count(outer) * depth);
    for (std::int64_t i = 0; i < std::ssize(tuples); ++i) {
      const std::int64_t size = data.shape()[batch_dims + (i % depth)];
      tuples[i] = dice.between(-size, size - 1);
    }
    Shape shape = outer;
    shape.insert(shape.end(), data.shape().begin() + batch_dims + depth, data.shape().end());
    const Tensor expected = moved(data, shape, [&](const Shape& address) {
      Shape source(address.begin(), address.begin() + batch_dims);
      for (std::int64_t part = 0; part < depth; ++part) {
        const std::int64_t size = data.shape()[batch_dims + part];
        source.push_back((tuples[(offset_of(address, outer) * depth) + part] + size) % size);
      }
      source.insert(source.end(), address.begin() + std::ssize(outer), address.end());
      return source;
    });
    outer.push_back(depth);
    const Tensor indices =
        Tensor::from_int64s(dice.between(0, 1) == 0 ? ElementType::Int32 : ElementType::Int64, outer, tuples);
    check_values({text("y = GatherND<batch_dims = {}>(x, i)", batch_dims)}, {{"x", data}, {"i", indices}},
                 {expected}, kExact);
  });
}

TEST_CASE("ConstantOfShape and Expand fill every type at every rank") {
  for_types_and_ranks([](Dice& dice, ElementType type, int rank) {
    const Shape shape = dice.shape(rank);
    const Tensor value = dice.tensor(type, {1});
    const Tensors sizes{{"s", int64s({rank}, shape)}};
    load::Graph graph = load::load_bytes(Nodes{"y = ConstantOfShape(s)"}.model(sizes, sizes)).graph;
    graph.nodes[0].attributes["value"] = value;
    check_outputs(load::serialize(graph), {}, {moved(value, shape, [](const Shape&) { return Shape{0}; })},
                  {}, kExact);

    Shape partial(shape.begin() + dice.between(0, rank), shape.end());
    for (std::int64_t& size : partial) size = dice.between(0, 1) == 0 ? 1 : size;
    const Tensor fill = dice.tensor(type, partial);
    const Tensor expected = moved(fill, shape, [&](Shape address) {
      address.erase(address.begin(), address.end() - fill.rank());
      for (int axis = 0; axis < fill.rank(); ++axis) address[axis] %= partial[axis];
      return address;
    });
    check_values({"s = Shape(like) y = Expand(fill, s)"}, {{"fill", fill}, {"like", counting(shape)}},
                 {expected}, kExact);
  });
}

TEST_CASE("Tile at -O0 peeks its input at the index modulo the size") {
  const std::string model = Nodes{"y = Tile(x, r)", "int64[2] r = {2, 2}"}.model({{"x", counting({2, 3})}});
  std::string profile = profile_text(model, {.optimize = false});
  std::erase(profile, ' ');
  CHECK_THAT(profile, ContainsSubstring("tensor<float>(d0[4],d1[6])(attribute(x){d0:(d0%2),d1:(d1%3)})"));
}

TEST_CASE("Tile takes repeats that are folded from shapes") {
  check_like_onnx_runtime({"r = Shape(z) y = Tile(x, r)"},
                          {{"x", counting({2, 3})}, {"z", counting({3, 2})}});
}

TEST_CASE("each fault of a Tile, a GatherND or a ConstantOfShape has its own message") {
  const auto message = [](const std::string& nodes, const std::string& fixed) {
    return refusal(Nodes{nodes, fixed}.model({{"x", counting({3, 4})}, {"n", int64s({2}, {1, 1})}}));
  };
  CHECK_THAT(message("y = Tile(x, n)", ""),
             ContainsSubstring("known at compile time") && ContainsSubstring("--pin 'n="));
  CHECK_THAT(message("y = Tile(x, r)", "int64[1,2] r = {1, 2}"), ContainsSubstring("must be 1-D"));
  CHECK_THAT(message("y = Tile(x, r)", "int64[3] r = {1, 2, 3}"),
             ContainsSubstring("each of the input's 2 axes, but has 3"));
  CHECK_THAT(message("y = Tile(x, r)", "int64[2] r = {1, -2}"), ContainsSubstring("must not be negative"));
  CHECK_THAT(message("y = GatherND(d, n)", "float d = {1}"), ContainsSubstring("data must have rank 1"));
  CHECK_THAT(message("y = GatherND(x, i)", "int64 i = {1}"), ContainsSubstring("indices must have rank 1"));
  CHECK_THAT(message("y = GatherND<batch_dims = 1>(x, i)", "int64[2,1] i = {0, 1}"),
             ContainsSubstring("batch axis 0 has size 3 in data, but 2"));
  CHECK_THAT(message("y = GatherND<batch_dims = 1>(x, n)", ""), ContainsSubstring("batch_dims must be"));
  CHECK_THAT(message("y = GatherND(x, i)", "int64[3] i = {0, 0, 0}"), ContainsSubstring("must be 1 to 2"));
  CHECK_THAT(message("y = GatherND(x, i)", "int64[2] i = {0, 4}"),
             ContainsSubstring("index 4 is out of range"));
  CHECK_THAT(message("y = GatherND(x, i)", "int64[2,1] i = {0, -4}"),
             ContainsSubstring("index -4 is out of range"));
  CHECK_THAT(message("y = GatherND(x, x)", ""), ContainsSubstring("must be int32 or int64"));
  CHECK_THAT(message("y = ConstantOfShape(s)", "int64[2] s = {2, -1}"), ContainsSubstring("negative size"));
  CHECK_THAT(message("y = ConstantOfShape<value = float[2] {1, 2}>(s)", "int64[1] s = {2}"),
             ContainsSubstring("one cell"));
}

TEST_CASE("GatherND's awkward cases") {
  check_values({"y = GatherND(x, i)"}, {{"x", counting({3, 4})}, {"i", int64s({2, 2}, {-1, -1, 0, -2})}},
               {floats({2}, {11, 2})});
  check_values({"y = GatherND<batch_dims = 2>(x, i)"},
               {{"x", counting({2, 3, 4})}, {"i", int64s({2, 3, 1}, {0, 1, 2, 3, -1, 0})}},
               {floats({2, 3}, {0, 5, 10, 15, 19, 20})});
}

TEST_CASE("Gather takes float indices, as Vespa's converter does") {
  check_values({"y = Gather(x, i)"}, {{"x", counting({3})}, {"i", floats({2}, {2, -3})}},
               {floats({2}, {2, 0})});
}

TEST_CASE("a run-time index out of range reads zeros, and writes nothing") {
  const Tensors operands{{"x", floats({2, 2}, {1, 2, 3, 4})},
                         {"i", int64s({5, 1}, {2, -3, 1LL << 40, -(1LL << 40), -1})},
                         {"u", counting({5, 2})}};
  check_outputs(Nodes{"y = GatherND(x, i)"}.model(operands), operands,
                {floats({5, 2}, {0, 0, 0, 0, 0, 0, 0, 0, 3, 4})});
  check_outputs(Nodes{"y = ScatterND(x, i, u)"}.model(operands), operands, {floats({2, 2}, {1, 2, 8, 9})});
  const Tensors pairs{
      {"x", floats({2, 2}, {1, 2, 3, 4})}, {"i", int64s({2, 2}, {0, 2, 1, -3})}, {"u", floats({2}, {8, 9})}};
  check_outputs(Nodes{"y = GatherND(x, i)"}.model(pairs), pairs, {floats({2}, {0, 0})});
  check_outputs(Nodes{"y = ScatterND(x, i, u)"}.model(pairs), pairs, {pairs.at("x")});
}

TEST_CASE("ConstantOfShape with an empty shape is a scalar, and without a value is float zeros") {
  const Tensors empty{{"s", int64s({0}, {})}};
  check_values({"y = ConstantOfShape<value = int64[1] {7}>(s)"}, empty, {int64s({}, {7})});
  check_values({"s = Shape(x) y = ConstantOfShape(s)"}, {{"x", counting({2})}}, {floats({2}, {0, 0})});
}

}  // namespace
}  // namespace onnx2expr::testing
