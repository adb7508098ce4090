// The judge itself: it must reject what Vespa rejects, and show what deployment does to an expression.
#include <catch2/catch_test_macros.hpp>

#include "package/programs.hpp"
#include "package/writing/package.hpp"
#include "support/files.hpp"
#include "vespa_java/judge.hpp"

namespace onnx2expr::testing {
namespace {

/// A package that holds `small_ranker` under the name "m".
void write_small_ranker(const TemporaryFolder& folder) {
  const PackageOptions package{.directory = folder.path()};
  const RankProfile profile = package::emit(small_ranker().program, {.name = "m"}, package).profile;
  package::write_package(profile, package);
}

Deployment deploy_function(const std::string& expression, const std::string& beside = "") {
  const TemporaryFolder folder;
  write_small_ranker(folder);
  write_file(
      folder / "schemas/m/other.profile",
      "rank-profile other {\n" + beside + "\n function g() {\n expression: " + expression + "\n }\n}\n");
  return deploy(folder.path(), "other");
}

TEST_CASE("A small ranker deploys, and keeps its values") {
  check_program(small_ranker().program);
  check_program(small_forest().program);
}

TEST_CASE("The harness shows the text that deployment writes") {
  const Deployment deployment = deploy_function("query(a) - 1 - 1");
  REQUIRE(deployment.error == "");
  CHECK(deployment.properties.at("rankingExpression(g).rankingScript") == "query(a) - 0.0");
}

TEST_CASE("Deployment puts a user's names in place of an index or a built-in") {
  const auto is_replaced = [](const std::string& beside) {
    const auto deployed = [](const std::string& declaration) {
      return deploy_function("relu(tensor(k[2])(k))", declaration)
          .properties.at("rankingExpression(g).rankingScript");
    };
    return deployed(beside) != deployed("");
  };
  CHECK(is_replaced("constants { k: 1.5 }"));
  CHECK(is_replaced("function inline k() { expression: 1.5 }"));
  CHECK(is_replaced("function relu(v) { expression: v * 2 }"));
  CHECK(!is_replaced("function k() { expression: 1.5 }"));
  CHECK(!is_replaced("function relu() { expression: 1.5 }"));
}

TEST_CASE("The harness rejects an expression with a type error") {
  CHECK(deploy_function("attribute(x) + tensor(k[2])(k)").error.starts_with("deployment: "));
}

TEST_CASE("The harness validates constant files") {
  const TemporaryFolder folder;
  write_small_ranker(folder);
  write_file(folder / "schemas/m/other.profile",
             "rank-profile other {\n constants {\n constant(c) tensor(k[2]): file:constants/c.json\n }\n}\n");
  write_file(folder / "constants/c.json", R"({"values": [1, 2, 3]})");
  CHECK(deploy(folder.path(), "other").error.contains("Invalid constant tensor file"));
}

}  // namespace
}  // namespace onnx2expr::testing
