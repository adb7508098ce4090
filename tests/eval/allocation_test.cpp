#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <new>

#include "eval/plan/plan.hpp"
#include "onnx2expr/tensor_functions.hpp"
#include "vespa/parse.hpp"

namespace {
thread_local int allocations = 0;
}

void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  ++allocations;
  return std::malloc(bytes == 0 ? 1 : bytes);
}

void* operator new(std::size_t bytes) {
  if (void* block = operator new(bytes, std::nothrow)) return block;
  throw std::bad_alloc();
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }

namespace onnx2expr::testing {
namespace {

TEST_CASE("a plan that has run once runs again without allocating") {
  ir::Program program;
  const ir::Expr x = program.pool->feature("attribute(x)", ir::parse_type("tensor<float>(a[6],b[20])"));
  program.inputs = {{"x", ElementType::Float, {6, 20}, {x}}};
  program.score =
      vespa::parse(*program.pool,
                   "reduce(reduce(concat(x * x + 1, x{a:(x{a:0,b:0})}, a) * rename(x, a, c), sum, b), median)"
                   " + reduce(cell_order(x, max), sum)",
                   [&](const std::string&) { return x; });
  eval::Forests forests;
  const eval::Plan plan(program, forests, {{ElementType::Float, true}}, 6, 1);
  const Tensor input = ones({50, 6, 20});
  Tensor scores(ElementType::Double, {50});
  const std::byte* cells = input.bytes().data();
  std::byte* results = scores.mutable_bytes().data();

  const int at_start = allocations;
  plan.run({&cells, 1}, {&results, 1}, 50, 1);
  const int after_first = allocations;
  plan.run({&cells, 1}, {&results, 1}, 50, 1);
  const int after_second = allocations;
  CHECK(after_first > at_start);
  CHECK(after_second == after_first);
  CHECK(scores.at(49) == 40 + 119 * 60);
}

}  // namespace
}  // namespace onnx2expr::testing
