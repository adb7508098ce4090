// What app/ takes an application to mean, against Vespa's own reading of it.
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <filesystem>

#include "app/shop.hpp"
#include "vespa_java/judge.hpp"
#include "vespa_java/serving.hpp"

namespace onnx2expr::testing {
namespace {

using Scores = std::vector<double>;

constexpr const char* kFeed =
    R"({"put": "id:n:brand::b", "fields": {"style": [1, 2, 3]}}
       {"put": "id:n:item::1", "fields": {"price": 13, "v": [4, 5, 6], "bits": [-96], "list": [7, 8], "maker": "id:n:brand::b"}})";

TEST_CASE_METHOD(ShopFolder, "Vespa gives a user's expressions the values that we do") {
  const auto cases = expressions_with_values();
  std::vector<Search> searches;
  for (const auto& [expression, value] : cases) {
    searches.push_back({"item", text("p{}", searches.size())});
    write_profile(searches.back().profile + " inherits base",
                  text("first-phase {{\n expression: {}\n}}", expression));
  }
  const Served served = serve(path(), kFeed, searches);
  REQUIRE(served.error == "");
  for (std::size_t position = 0; position < cases.size(); ++position) {
    const SearchResult& result = served.results.at(position);
    CAPTURE(cases[position].first, result.error);
    const double relevance = result.hits.empty() ? NAN : result.hits.front().relevance;
    CAPTURE(relevance);
    CHECK(std::fabs(relevance - cases[position].second) < 1e-6);
  }
}

TEST_CASE_METHOD(ShopFolder, "Vespa refuses or misreads the text that we refuse") {
  for (const auto& [expression, seeming_value] : misread_expressions()) {
    CAPTURE(expression);
    write_profile("p inherits base", text("first-phase {{\n expression: {}\n}}", expression));
    const Served served = serve(path(), kFeed, {{"item", "p"}});
    CHECK((served.error.starts_with("deployment: ") ||
           served.results.at(0).hits.at(0).relevance != seeming_value));
  }
}

TEST_CASE_METHOD(ShopFolder, "Vespa refuses the same pairs of parents") {
  write_profile("heir inherits a, b", "second-phase { expression: 1 }");
  for (const auto& [first, second, cause] : conflicts()) {
    CAPTURE(first, second);
    write_profile("a", first);
    write_profile("b", second);
    CHECK(deploy(path(), "item.heir").error.empty() == cause.empty());
  }
  write_profile("a inherits base", "");
  write_profile("b inherits base", "");
  CHECK(deploy(path(), "item.heir").error.contains("in another profile"));
}

TEST_CASE_METHOD(ShopFolder, "a model scores rightly through each kind of binding") {
  write("search/query-profiles/types/root.xml", kUserType);
  write("search/query-profiles/default.xml", R"(<query-profile id="default" type="root"/>)");
  SECTION("in schemas/") {}
  SECTION("in searchdefinitions/") {
    std::filesystem::rename(path() + "/schemas", path() + "/searchdefinitions");
  }
  const std::vector<std::pair<ModelOptions, double>> cases{
      {{.inputs = {{"x", {"attribute(style)"}}}}, 123},
      {{.inputs = {{"x", {"attribute(v)"}}}}, 456},
      {{.inputs = {{"x", {"query(user)"}}}}, 789},
      {{.inputs = {{"x", {"scaled(query(t), two)"}}}}, 248},
      {{.inputs = {{"x", {"tensor<float>(z[3])(unpack_bits(attribute(bits)){b:(z)})"}}}}, 101},
      {{.features = {{"x", {"gap", "attribute(list,1)", "attribute(list).count"}}}}, 382},
  };
  std::vector<Search> searches;
  for (const auto& [options, score] : cases) {
    searches.push_back({"item", text("m{}", searches.size()), R"x({"input.query(user)": "[7,8,9]"})x"});
    compile(options, {.name = searches.back().profile, .inherits = {"base"}}).write(package());
  }
  const Served served = serve(path(), kFeed, searches);
  REQUIRE(served.error == "");
  for (std::size_t position = 0; position < cases.size(); ++position) {
    CAPTURE(position, served.results.at(position).error);
    CHECK(served.results.at(position).hits.at(0).relevance == cases[position].second);
  }
}

TEST_CASE_METHOD(ShopFolder, "an inline function stays one value in the model's text") {
  compile({.inputs = {{"a", {"query(n)"}}, {"b", {"gap"}}}}, {.name = "m", .inherits = {"base"}},
          "g (float[1] a, float[1] b) => (y) { y = Sub(a, b) }")
      .write(package());
  CHECK(vespa_scores(path(), kFeed, {"item", "m"}) == Scores{7});
}

TEST_CASE("a new application takes a feed for an array, a weighted set and text fields") {
  const TemporaryFolder folder;
  const PackageOptions package{.directory = folder.path()};
  const ModelOptions columns{
      .features = {{"x", {"attribute(a,1)", "attribute(tags,k).weight", "nativeRank(title,body)"}}}};
  compile_bytes(model_from_text(kDigits), {columns, {.name = "m"}, package}).write(package);
  CHECK(vespa_scores(
            folder.path(),
            R"({"put": "id:n:m::1", "fields": {"a": [1, 2], "tags": {"k": 3}, "title": "a", "body": "b"}})",
            {"m", "m"}) == Scores{230});
}

}  // namespace
}  // namespace onnx2expr::testing
