#include <catch2/catch_test_macros.hpp>

#include "support/random_expression.hpp"

namespace onnx2expr::testing {
namespace {

void check_random_expressions(unsigned first_seed, unsigned count, std::int64_t documents) {
  for (unsigned seed = first_seed; seed < first_seed + count; ++seed) {
    Harness harness(documents);
    const ir::Expr expression = random_expression(harness, seed);
    const Cells expected = harness.reference(expression);
    for_each_instruction_set([&](const std::string& instructions) {
      CAPTURE(seed, documents, instructions);
      CHECK(first_difference(harness.run(expression), expected) == "");
    });
  }
}

TEST_CASE("random expressions match the reference for one document") { check_random_expressions(0, 1500, 1); }

TEST_CASE("random expressions match the reference for blocks of documents") {
  check_random_expressions(10000, 100, 3);
  check_random_expressions(20000, 400, 7);
  check_random_expressions(30000, 80, 29);
  check_random_expressions(40000, 20, 131);
}

}  // namespace
}  // namespace onnx2expr::testing
