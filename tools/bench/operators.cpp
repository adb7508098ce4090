#include <fmt/base.h>
#include <oneapi/tbb/global_control.h>

#include <cstring>
#include <random>

#include "bench.hpp"
#include "onnx2expr/tensor_functions.hpp"
#include "rival.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::bench {
namespace {

using enum ElementType;
using Make = std::function<Tensor()>;

timing::Repeat repeat(const Make& make) {
  return [make](std::size_t count) {
    for (; count > 0; --count) make();
  };
}

Tensor random_tensor(ElementType type, const Shape& shape, const Shape& limits = {100}) {
  std::mt19937 random(1);
  std::vector<std::int64_t> cells(cell_count(shape));
  for (std::size_t at = 0; at < cells.size(); ++at)
    cells[at] = static_cast<std::int64_t>(random()) % limits[at % limits.size()];
  return Tensor::from_int64s(type, shape, cells);
}

Tensor list_of(const Shape& values) { return Tensor::from_int64s(Int64, {std::ssize(values)}, values); }

/// One call of ours, and a model of one node for ONNX Runtime.
struct Case {
  std::string name;
  Make make;
  std::string node;
  NamedTensors inputs;
};

Case tile_case(ElementType type, const Shape& shape, const Shape& repeats) {
  const Tensor input = random_tensor(type, shape);
  return {text("tile {}{} by {}", to_string(type), to_string(shape), to_string(repeats)),
          [=] { return tile(input, repeats); },
          "Tile(x, r)",
          {{"x", input}, {"r", list_of(repeats)}}};
}

Case fill_case(ElementType type, const Shape& shape, int value) {
  const Tensor cell = Tensor::from_int64s(type, {1}, {value});
  return {text("fill {}{} with {}", to_string(type), to_string(shape), value),
          [=] { return full(shape, cell); },
          text("ConstantOfShape<value = {}[1] {{{}}}>(s)", to_string(type), value),
          {{"s", list_of(shape)}}};
}

Case gather_case(const Shape& shape, const Shape& lookups, int batch_dims = 0) {
  const Tensor data = random_tensor(Float, shape);
  const Shape limits(shape.begin() + batch_dims, shape.begin() + batch_dims + lookups.back());
  const Tensor indices = random_tensor(Int64, lookups, limits);
  return {text("gather_nd {} at {}", to_string(shape), to_string(lookups)),
          [=] { return gather_nd(data, indices, batch_dims); },
          text("GatherND<batch_dims = {}>(x, i)", batch_dims),
          {{"x", data}, {"i", indices}}};
}

Rival rival_for(const Case& each) {
  std::string declarations;
  for (const auto& [name, value] : each.inputs) {
    declarations += (declarations.empty() ? "" : ", ") + testing::declaration(name, value);
  }
  return Rival::from_bytes(
      testing::model_from_text(text("g ({}) => (y) {{ y = {} }}", declarations, each.node)));
}

std::vector<Case> small_cases() {
  return {tile_case(Float, {2, 3}, {2, 2}),  tile_case(Float, {1, 32}, {20, 1}),
          tile_case(Int64, {8, 1}, {1, 16}), gather_case({10, 14}, {4, 2}),
          gather_case({1000, 16}, {8, 1}),   gather_case({2, 8, 24}, {2, 3, 1}, 1),
          fill_case(Float, {2, 3}, 1),       fill_case(Float, {1, 20, 32}, 0),
          fill_case(Int64, {1, 128}, 7)};
}

/// Outputs of about 16 MB.
std::vector<Case> large_cases() {
  return {tile_case(Float, {256, 1024}, {4, 4}),     tile_case(Float, {1, 4}, {1000, 1000}),
          tile_case(Float, {65536, 1}, {1, 64}),     tile_case(UInt8, {4096, 2}, {4, 512}),
          tile_case(Float, {1000, 3}, {100, 14}),    gather_case({100'000, 64}, {65536, 1}),
          gather_case({1000, 1000}, {1'000'000, 2}), gather_case({64, 512, 8}, {64, 8192, 1}, 1),
          fill_case(Float, {2048, 2048}, 0),         fill_case(Float, {2048, 2048}, 3),
          fill_case(Int64, {2048, 1024}, 7)};
}

}  // namespace

void run_bandwidth(const Settings& settings) {
  if (!settings.wants("bandwidth/")) return;
  const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  fmt::println("\n{:<52}{:>9}{:>9}{:>9}{:>7}", "Bandwidth into a new tensor, GB/s", "ours", "memcpy",
               "memset", "share");
  std::vector<Case> cases = large_cases();
  cases.push_back(tile_case(Float, {256, 1024}, {16, 8}));
  cases.push_back(fill_case(Float, {8192, 4096}, 3));
  for (const Case& each : cases) {
    if (each.name.starts_with("gather")) continue;
    const Tensor source = each.make();
    const std::size_t bytes = source.bytes().size();
    const auto write_with = [&](auto write) {
      return repeat([=] {
        Tensor output(source.element_type(), source.shape());
        write(output.mutable_bytes().data());
        return output;
      });
    };
    const std::vector<double> times = timing::best_times(
        {repeat(each.make), write_with([&](std::byte* to) { std::memcpy(to, source.bytes().data(), bytes); }),
         write_with([&](std::byte* to) { std::memset(to, 1, bytes); })},
        settings.rounds);
    const auto speed = [&](std::size_t at) { return static_cast<double>(bytes) / times[at]; };
    fmt::println("{:<52}{:>9.1f}{:>9.1f}{:>9.1f}{:>6.0f}%", text("{}, {} MB", each.name, bytes / 1'000'000),
                 speed(0), speed(1), speed(2), 100 * speed(0) / speed(each.name.starts_with("tile") ? 1 : 2));
  }
}

void run_operators(const Settings& settings) {
  if (!settings.wants("operator/")) return;
  const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  fmt::println("\n{:<52}{:>11}{:>14}{:>8}", "Operators, ns", "ours", "ONNX Runtime", "ratio");
  GeometricMean all;
  for (const auto& [size, cases] : {std::pair("small", small_cases()), std::pair("large", large_cases())}) {
    GeometricMean mean;
    for (const Case& each : cases) {
      const timing::Repeat rival = rival_for(each).repeat({each.inputs});
      if (!rival) fail(ErrorKind::Unsupported, "ONNX Runtime cannot run {}", each.name);
      const std::vector<double> times = timing::best_times({repeat(each.make), rival}, settings.rounds);
      fmt::println("{:<52}{:>11.0f}{:>14.0f}{:>8.2f}", each.name, times[0], times[1], times[1] / times[0]);
      mean.add(times[1] / times[0]);
      all.add(times[1] / times[0]);
    }
    fmt::println("{:<77}{:>8.2f}", text("geometric mean, {}", size), mean.value());
  }
  fmt::println("{:<77}{:>8.2f}", "geometric mean, all", all.value());
}

}  // namespace onnx2expr::bench
