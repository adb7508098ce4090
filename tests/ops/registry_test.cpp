#include <onnx/defs/schema.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "onnx/load/newer_schemas.hpp"
#include "onnx/ops/ops.hpp"
#include "support/files.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("every operator that ONNX defines is lowered, or refused with a reason") {
  const std::vector<onnx2expr::Operator> operators = ops::list_operators();
  std::vector<onnx::OpSchema> schemas = onnx::OpSchemaRegistry::get_all_schemas();
  schemas.append_range(load::newer_schemas());
  for (const onnx::OpSchema& schema : schemas) {
    const std::string domain = schema.domain().empty() ? "ai.onnx" : schema.domain();
    const auto entry = std::ranges::find_if(operators, [&](const onnx2expr::Operator& known) {
      return known.domain == domain && known.name == schema.Name();
    });
    CAPTURE(schema.Name());
    CHECK((entry != operators.end() && (entry->supported || !entry->note.empty())));
  }
}

TEST_CASE("the operator page is current") {
  const std::string path = "docs/operators.md";
  if (std::getenv("ONNX2EXPR_UPDATE") != nullptr) write_file(path, ops::operators_page());
  INFO("ONNX2EXPR_UPDATE=1 build/bin/ops_tests rewrites it");
  CHECK((read_file(path) == ops::operators_page()));
}

}  // namespace
}  // namespace onnx2expr::testing
