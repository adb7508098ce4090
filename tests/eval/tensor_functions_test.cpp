#include "onnx2expr/tensor_functions.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <cstring>
#include <functional>
#include <random>

#include "onnx2expr/error.hpp"
#include "support/harness.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using enum ElementType;
using Position = std::vector<std::int64_t>;

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(engine_() % limit); }
  ElementType type() { return static_cast<ElementType>(below(std::to_underlying(String) + 1)); }

  /// High ranks get small axes.
  Shape shape(std::int64_t rank, std::int64_t most_cells) {
    Shape shape;
    for (std::int64_t cells = 1; std::ssize(shape) < rank;) {
      const std::int64_t size = below(40) == 0 ? 0 : 1 + below(rank > 3 || below(3) > 0 ? 3 : 70);
      shape.push_back(cells * size <= most_cells ? size : 1);
      cells *= std::max<std::int64_t>(1, shape.back());
    }
    return shape;
  }

  Tensor tensor(ElementType type, const Shape& shape) {
    Tensor tensor(type, shape);
    if (type == String) {
      for (std::string& cell : tensor.mutable_cells<std::string>()) cell = std::to_string(below(1000));
    } else {
      for (std::byte& byte : tensor.mutable_bytes())
        byte = static_cast<std::byte>(below(type == Bool ? 2 : 256));
    }
    return tensor;
  }

 private:
  std::mt19937 engine_;
};

std::int64_t offset_of(const Shape& shape, const Position& position) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + position[axis];
  return offset;
}

/// The tensor whose cell at each position is the source's at the position that the function gives.
Tensor read_each(const Tensor& source, const Shape& shape, const std::function<Position(Position)>& origin) {
  Tensor result(source.element_type(), shape);
  const std::size_t bytes = byte_size(source.element_type());
  Position position(shape.size());
  for (std::int64_t to = 0; to < result.size(); ++to) {
    const std::int64_t from = offset_of(source.shape(), origin(position));
    if (source.element_type() == String) {
      result.mutable_cells<std::string>()[to] = source.cells<std::string>()[from];
    } else {
      std::memcpy(&result.mutable_bytes()[to * bytes], &source.bytes()[from * bytes], bytes);
    }
    for (std::size_t axis = shape.size(); axis-- > 0 && ++position[axis] == shape[axis];) position[axis] = 0;
  }
  return result;
}

Tensor repeated(const Tensor& source, const Shape& shape) {
  return read_each(source, shape, [&](Position position) {
    position.erase(position.begin(), position.end() - source.rank());
    for (int axis = 0; axis < source.rank(); ++axis) position[axis] %= source.shape()[axis];
    return position;
  });
}

TEST_CASE("tile and full repeat cells of every type, at ranks 0 to 11") {
  for (unsigned seed = 0; seed < 600; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Tensor input = random.tensor(random.type(), random.shape(seed % 12, 80));
    const Shape repeats = random.shape(input.rank(), 80);
    Shape tiled = input.shape();
    Shape filled = random.shape(random.below(3), 20);
    for (int axis = 0; axis < input.rank(); ++axis) {
      tiled[axis] *= repeats[axis];
      filled.push_back(input.shape()[axis] == 1 ? repeats[axis] : input.shape()[axis]);
    }
    const Tensor expected_tile = repeated(input, tiled);
    const Tensor expected_fill = repeated(input, filled);
    for_each_instruction_set([&](const std::string&) {
      CHECK(tile(input, repeats) == expected_tile);
      CHECK(full(filled, input) == expected_fill);
    });
  }
}

TEST_CASE("results large enough for threads are right in every cell", "[threads]") {
  const std::vector<std::pair<Shape, Shape>> cases{{{1}, {2'000'001}},
                                                   {{3}, {700'001}},
                                                   {{301, 3}, {700, 3}},
                                                   {{7, 1001}, {101, 3}},
                                                   {{90'001, 1}, {1, 23}}};
  for (const auto& [shape, repeats] : cases) {
    const Tensor input = Random(1).tensor(Int32, shape);
    const Tensor output = tile(input, repeats);
    const std::span from = input.cells<std::int32_t>();
    const std::int32_t* cell = output.cells<std::int32_t>().data();
    const std::int64_t columns = shape.back();
    std::int64_t wrong = 0;
    for (std::int64_t row = 0; row < output.size() / columns; ++row, cell += columns) {
      const std::int64_t source = row / repeats.back() % (input.size() / columns);
      wrong += std::memcmp(cell, &from[source * columns], columns * sizeof(*cell)) != 0 ? 1 : 0;
    }
    CHECK(output.size() == input.size() * cell_count(repeats));
    CHECK(wrong == 0);
  }
}

TEST_CASE("gather_nd picks cells and slices of every type") {
  for (unsigned seed = 0; seed < 600; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Tensor data = random.tensor(random.type(), random.shape(1 + seed % 11, 500));
    if (data.size() == 0) continue;
    const auto batch = static_cast<int>(random.below(data.rank()));
    const std::int64_t depth = 1 + random.below(data.rank() - batch);
    Shape lookups(data.shape().begin(), data.shape().begin() + batch);
    for (const std::int64_t size : random.shape(random.below(3), 300)) lookups.push_back(size);
    std::vector<std::int64_t> values;
    while (std::ssize(values) < cell_count(lookups) * depth) {
      const std::int64_t size = data.shape()[batch + values.size() % depth];
      values.push_back(random.below(2 * size) - size);
    }
    Shape shape = lookups;
    shape.insert(shape.end(), data.shape().begin() + batch + depth, data.shape().end());
    const Tensor expected = read_each(data, shape, [&](const Position& position) {
      Position origin(position.begin(), position.begin() + batch);
      for (std::int64_t part = 0; part < depth; ++part) {
        const std::int64_t size = data.shape()[batch + part];
        origin.push_back((values[offset_of(lookups, position) * depth + part] + size) % size);
      }
      origin.insert(origin.end(), position.begin() + std::ssize(lookups), position.end());
      return origin;
    });
    lookups.push_back(depth);
    CHECK(gather_nd(data, Tensor::from_int64s(seed % 2 == 0 ? Int64 : Int32, lookups, values), batch) ==
          expected);
  }
}

TEST_CASE("gather_nd counts negative indices from the end") {
  const Tensor data = Tensor::from_int64s(Float, {3, 4}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  CHECK(gather_nd(data, Tensor::from_int64s(Int64, {2, 2}, {-1, -1, 0, -2})).to_doubles() == Cells{11, 2});
  CHECK(gather_nd(zeros({2, 3, 4}), zeros({2, 3, 1}, Int64), 2).shape() == Shape{2, 3});
}

TEST_CASE("a fill value converts with saturation") {
  CHECK(full({2}, 300, UInt8).to_doubles() == Cells{255, 255});
  CHECK(full({}, -300.5, Int8).at(0) == -128);
  CHECK(full({}, NAN, Int32).at(0) == 0);
  CHECK(full({}, 2, Bool).at(0) == 1);
  CHECK(full({}, -1e9, Float16).at(0) == -65504);
  CHECK(full({}, 1e300, Float).at(0) == std::numeric_limits<float>::max());
  CHECK(full({}, -INFINITY, Float16).at(0) == -INFINITY);
  CHECK(full({1}, Tensor::from_int64s(Int64, {}, {INT64_MAX - 1}), UInt64).to_int64s()[0] == INT64_MAX - 1);
  CHECK(zeros({2}, String) == Tensor::from_strings({2}, {"", ""}));
  CHECK(ones({2}, BFloat16).to_doubles() == Cells{1, 1});
}

TEST_CASE("the like forms keep the dimension names, and the element type unless given one") {
  const std::vector<std::string> names{"row", "column"};
  const Tensor like = full({2, 2}, 7, Int16).named(names);
  const Tensor row = Tensor::from_doubles(Double, {2}, {1.5, 1e9});
  CHECK(full_like(like, row) == Tensor::from_int64s(Int16, {2, 2}, {1, 32767, 1, 32767}));
  CHECK(full_like(like, 0.5, Double) == full({2, 2}, 0.5, Double));
  CHECK(zeros_like(like) == zeros({2, 2}, Int16));
  CHECK(ones_like(like, Bool) == ones({2, 2}, Bool));
  for (const Tensor& made :
       {full_like(like, row), zeros_like(like), ones_like(like, Float), tile(like, {1, 2})}) {
    CHECK(made.dimension_names() == names);
  }
}

TEST_CASE("arguments that do not fit are refused, each with its own message") {
  const Tensor data = zeros({2, 3});
  const auto indices = [](const Shape& shape, double value = 0) { return full(shape, value, Int64); };
  const std::vector<std::pair<std::function<Tensor()>, std::string>> cases{
      {[&] { return tile(data, {2}); }, "one count for each axis"},
      {[&] { return tile(data, {2, -1}); }, "negative"},
      {[&] { return tile(data, {INT64_MAX, 1}); }, "64 bits"},
      {[&] { return tile(data, {100'000, 100'000}); }, "the limit is"},
      {[&] { return full({3, 3}, data); }, "does not broadcast"},
      {[&] { return full({3}, data); }, "does not broadcast"},
      {[&] { return zeros({-1}); }, "negative size"},
      {[&] { return ones({1}, String); }, "cannot fill a tensor of string"},
      {[&] { return gather_nd(data, zeros({1})); }, "int64 or int32"},
      {[&] { return gather_nd(data, indices({})); }, "ranks of at least 1"},
      {[&] { return gather_nd(data, indices({2, 1}), 2); }, "batch_dims from 0 to 1"},
      {[&] { return gather_nd(data, indices({3, 1}), 1); }, "axes to agree"},
      {[&] { return gather_nd(data, indices({3})); }, "size 1 to 2, but it has 3"},
      {[&] { return gather_nd(data, indices({2}, 2)); }, "index 2 is out of range for axis 0"},
      {[&] { return gather_nd(data, indices({2, 1}, -4), 1); }, "index -4 is out of range for axis 1"},
  };
  for (const auto& [call, message] : cases) {
    CHECK_THROWS_AS(call(), Error);
    CHECK_THROWS_WITH(call(), ContainsSubstring(message));
  }
}

}  // namespace
}  // namespace onnx2expr::testing
