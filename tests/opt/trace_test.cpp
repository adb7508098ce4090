#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>

#include "opt/fixture.hpp"
#include "opt/passes.hpp"
#include "opt/rules.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("A trace counts each firing, and the work that went") {
  Optimized test;
  test.input("x", "T(k[1000])").of("exp(sin(x * 1) * 1)");
  const opt::Trace::Fired fired = test.fired("drop_identities");
  CHECK(fired.stage == opt::Stage::Canonical);
  CHECK(fired.count == 2);
  CHECK(fired.saved.value_or(0) ==
        Catch::Approx(2 * vespa::content_node()->cellwise_cost(test.value().type())));
  CHECK(test.fired("split_linear").count == 0);
}

TEST_CASE("A trace prices a change inside a product as part of that product") {
  Optimized test;
  test.input("x", "T(k[200])").weights("w", "T(j[200],k[200])").weights("v", "T(i[200],j[200])");
  test.of("reduce(reduce(x * w, sum, k) * v, sum, j)", 1e-4);
  CHECK(test.fired("compose_linear").saved.value_or(0) ==
        Catch::Approx(vespa::content_node()->least_cost(test.value())).epsilon(0.1));
}

TEST_CASE("A trace tells of a cap that cut a rule short") {
  // Each round moves the concat past one more of the twenty functions.
  std::string left = "x";
  std::string right = "y";
  for (int step = 0; step < 20; ++step) {
    left = "sin(" + left + ")";
    right = "sin(" + right + ")";
  }
  Harness harness;
  const ir::Type type(ir::CellType::Float, {{"k", 2}});
  harness.add_input("x", type, {1, 2});
  harness.add_input("y", type, {3, 4});
  const ir::Expr plain = harness.parse("concat(" + left + ", " + right + ", k)");
  opt::Dataflow flow{.roots = {{plain}}};
  opt::Trace trace;
  opt::Rewriter(flow, *vespa::content_node(), &trace)
      .repeat({opt::Stage::Canonical, "name_dimensions", opt::name_dimensions},
              {{opt::Stage::Canonical, "merge_cellwise", opt::merge_cellwise}});
  CHECK(trace.caps == std::vector<std::string>{"merge_cellwise still fired after 16 rounds"});
  CHECK(harness.run(flow.roots[0].value) == harness.run(plain));
}

}  // namespace
}  // namespace onnx2expr::testing
