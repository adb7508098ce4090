#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "opt/optimize.hpp"
#include "opt/trace.hpp"
#include "support/random_expression.hpp"
#include "vespa/target.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("random expressions keep their type and value") {
  const char* wanted = std::getenv("ONNX2EXPR_SEEDS");
  const unsigned long count = wanted != nullptr ? std::stoul(wanted) : 4000;
  for (unsigned seed = 0; seed < count; ++seed) {
    CAPTURE(seed);
    Harness harness;
    const ir::Expr plain = random_expression(harness, seed);
    ir::Expr optimized;
    opt::Trace trace;
    REQUIRE_NOTHROW(
        optimized =
            opt::optimize(harness.program_of(plain), *vespa::content_node(), &trace).outputs[0].value);
    REQUIRE(trace.caps == std::vector<std::string>());
    REQUIRE(optimized.type() == plain.type());
    REQUIRE(first_difference(harness.run(optimized), harness.run(plain)) == "");
  }
}

}  // namespace
}  // namespace onnx2expr::testing
