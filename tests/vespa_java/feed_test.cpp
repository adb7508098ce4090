#include <catch2/catch_test_macros.hpp>

#include "data/served_cases.hpp"
#include "package/writing/scaffold.hpp"
#include "vespa_java/serving.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("Vespa reads fields and queries as the tests of eval say that it does", "[apps]") {
  for (const ServedCase& served : served_cases()) {
    CAPTURE(served.name);
    const TemporaryFolder folder;
    served.write(folder.path());
    write_file(folder / "services.xml", package::services_text({"item"}, false));
    CHECK(vespa_scores(folder.path(), served.feed(), {"item", "p", served.body()}) == served.scores());
  }
}

}  // namespace
}  // namespace onnx2expr::testing
