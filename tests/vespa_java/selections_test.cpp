#include <catch2/catch_test_macros.hpp>

#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "ops/picked_rows.hpp"
#include "opt/optimize.hpp"
#include "vespa/target.hpp"
#include "vespa_java/judge.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("Vespa leaves out the rows that a condition has not picked", "[selections]") {
  for (const PickedRows& test : picked_rows_cases()) {
    CAPTURE(test.name);
    ir::Program plain = ops::lower(load::load_bytes(test.model()), {});
    if (!plain.score) plain.score = plain.pool->number(0);  // A phase needs one.
    std::vector<std::vector<Tensor>> documents;
    for (const Tensors& named : picked_rows_documents()) {
      std::vector<Tensor>& document = documents.emplace_back();
      for (const ir::Input& input : plain.inputs) document.push_back(named.at(input.name));
    }
    check_program(plain, {}, documents);
    check_program(opt::optimize(plain, *vespa::content_node()), {}, documents);
    check_program(opt::optimize(plain, *vespa::java()), {.phase = Phase::Global}, documents);
  }
}

}  // namespace
}  // namespace onnx2expr::testing
