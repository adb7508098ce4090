// The judge of whole applications. Vespa's C++ code gives these values too, so they also hold the Java
// stand-in for a content node to what a real one does.
#include "vespa_java/serving.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "onnx2expr/onnx2expr.hpp"
#include "support/files.hpp"
#include "support/ml_models.hpp"
#include "tensor/fail.hpp"
#include "vespa_java/judge.hpp"
#include "vespa_java/services.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using Scores = std::vector<double>;

/// The first document has every field, and the second has none.
constexpr std::string_view kFeed =
    R"({"put": "id:n:shop::s", "fields": {"stars": 4, "place": [1, 2]}}
       {"put": "id:n:item::full", "fields": {"i": 3, "b": -128, "f": 0.5, "flag": true, "s": "red", "list": [5, 7], "tags": {"a": 2, "b": 9}, "t": [1.00390625, 2], "rows": {"a": [1, 2], "b": [3, 4]}, "shop": "id:n:shop::s"}}
       {"put": "id:n:item::empty", "fields": {}})";

class Shop {
 public:
  Shop() {
    write("services.xml", services_xml({"shop", "item"}, {"shop"}));
    write("schemas/shop.sd", R"(schema shop {
      document shop {
        field stars type int { indexing: attribute }
        field place type tensor<float>(x[2]) { indexing: attribute }
      }
    })");
    write("schemas/item.sd", R"(schema item {
      document item {
        field i type int { indexing: attribute }
        field b type byte { indexing: attribute }
        field f type float { indexing: attribute }
        field flag type bool { indexing: attribute }
        field s type string { indexing: attribute }
        field title type string { indexing: index
                                  index: enable-bm25 }
        field list type array<int> { indexing: attribute }
        field tags type weightedset<string> { indexing: attribute }
        field t type tensor<bfloat16>(x[2]) { indexing: attribute }
        field rows type tensor<float>(k{},x[2]) { indexing: attribute }
        field shop type reference<shop> { indexing: attribute }
      }
      field twice type int { indexing: input i * 2 | attribute }
      import field shop.stars as stars {}
      import field shop.place as place {}
    })");
  }

  const std::string& path() const { return folder_.path(); }
  void write(const std::string& name, const std::string& contents) const {
    write_file(folder_ / name, contents);
  }
  void write_profile(const std::string& body, const std::string& schema = "item") const {
    write("schemas/" + schema + "/p.profile", "rank-profile p {\n" + body + "\n}\n");
  }
  Scores scores(const std::string& query = "{}") const {
    return vespa_scores(path(), std::string(kFeed), {"item", "p", query});
  }

 private:
  TemporaryFolder folder_;
};

std::string phase(const std::string& name, const std::string& expression, const std::string& more = "") {
  return text("{}-phase {{\n expression: {}\n {}\n}}\n", name, expression, more);
}

bool are_same(const Scores& some, const Scores& others) {
  return std::ranges::equal(some, others,
                            [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); });
}

TEST_CASE("Rank features read fed and unset fields as a content node does", "[apps]") {
  const std::vector<std::pair<std::string, Scores>> features{
      {"attribute(i)", {3, kNan}},
      {"attribute(i).count", {1, 1}},
      {"attribute(b)", {kNan, kNan}},
      {"attribute(f)", {0.5, kNan}},
      {"attribute(flag)", {1, 0}},
      {R"(attribute(s) == "red")", {1, 0}},
      {R"(attribute(s) == "")", {0, 1}},
      {"attribute(twice)", {6, kNan}},
      {"attribute(list)", {0, 0}},
      {"attribute(list,1)", {7, 0}},
      {"attribute(list,2)", {0, 0}},
      {"attribute(list).count", {2, 0}},
      {"attribute(tags,b).weight", {9, 0}},
      {"attribute(tags,c).contains", {0, 0}},
      {"attribute(tags).count", {2, 0}},
      {"attribute(t)", {1, 2, 0, 0}},
      {"attribute(stars)", {4, kNan}},
      {"attribute(place)", {1, 2, 0, 0}},
      {"sum(tensorFromWeightedSet(attribute(tags),k))", {11, 0}},
      {"tensorFromLabels(attribute(list),k){k:7}", {1, 0}},
      {"sum(tensorFromLabels(attribute(s)))", {1, 0}},
      {"tensorFromLabelsWithOffset(attribute(list),k,p){k:7,p:1}", {1, 0}},
      {"sum(reduce(tensorFromLabelsWithOffset(attribute(list), z, a), count, z))", {2, 0}},
      {"bm25(title)", {0, 0}},
  };
  std::string functions;
  std::string names;
  for (std::size_t i = 0; i < features.size(); ++i) {
    functions += text("function f{}() {{\n expression: {}\n}}\n", i, features[i].first);
    names += text(" f{}", i);
  }
  const Shop shop;
  shop.write_profile(functions + "match-features:" + names);
  const Served served = serve(shop.path(), std::string(kFeed), {{"item", "p"}});
  REQUIRE(served.error == "");
  REQUIRE(served.results.at(0).error == "");

  for (std::size_t i = 0; i < features.size(); ++i) {
    Scores cells;
    for (const Hit& hit : served.results.at(0).hits)
      cells.append_range(hit.match_features.at(text("f{}", i)));
    CAPTURE(features[i].first, cells);
    CHECK(are_same(cells, features[i].second));
  }
}

TEST_CASE("A query goes through the container's parser and query profiles", "[apps]") {
  const Shop shop;
  shop.write_profile("inputs {\n query(a) double: 2\n query(v) tensor<float>(x[2])\n}\n" +
                     phase("first", R"(query(a) + sum(query(v)) + query(c) + 100 * (query(s) == "30d") + )"
                                    R"(1000 * (query(s) == "red") + bm25(title))"));
  CHECK(shop.scores() == Scores{2, 2});
  CHECK(shop.scores(R"j({"input": {"query(a)": 5, "query(v)": [1, 2]}})j") == Scores{8, 8});
  CHECK(shop.scores(R"j({"input.query(s)": "red", "ranking.features.bm25(title)": 0.5})j") ==
        Scores{1002.5, 1002.5});
  // Java reads this as the number 30.
  CHECK(shop.scores(R"j({"input.query(s)": "30d"})j") == Scores{2, 2});

  shop.write(
      "search/query-profiles/default.xml",
      R"j(<query-profile id="default"><field name="ranking.features.query(c)">7</field></query-profile>)j");
  CHECK(shop.scores() == Scores{9, 9});

  const Served served = serve(shop.path(), "", {{"item", "p", R"j({"input.query(v)": [1, 2, 3]})j"}});
  CHECK_THAT(served.results.at(0).error, StartsWith("query: ") && ContainsSubstring("query(v)"));
}

TEST_CASE("A feed goes through Vespa's document parser", "[apps]") {
  const Shop shop;
  shop.write_profile(phase("first", "attribute(flag)"));
  const auto put = [](std::string_view fields) {
    return text(R"([{{"put": "id:n:item::1", "fields": {}}}])", fields);
  };
  CHECK(vespa_scores(shop.path(), put(R"({"flag": 1})"), {"item", "p"}) == Scores{0});
  CHECK_THAT(serve(shop.path(), put(R"({"colour": 1})"), {{"item", "p"}}).error,
             StartsWith("feed: ") && ContainsSubstring("colour"));
}

TEST_CASE("The last phase gives the relevance", "[apps]") {
  const auto [profile, expected] = GENERATE(table<std::string, Scores>({
      {phase("first", "attribute(i)"), {3, -kInf}},
      {phase("first", "1 / attribute(flag)"), {1, -kInf}},
      {phase("first", "attribute(flag)", "rank-score-drop-limit: 0.5"), {1}},
      {phase("first", "attribute(i)") + phase("second", "firstPhase + 1"), {4, -kInf}},
      {phase("first", "attribute(i)") + phase("second", "1 / attribute(flag)"), {1, kInf}},
      {phase("first", "attribute(flag)") + phase("global", "firstPhase + sum(attribute(place))"), {4, 0}},
  }));
  CAPTURE(profile);
  const Shop shop;
  shop.write_profile(profile);
  CHECK(shop.scores() == expected);
}

TEST_CASE("Each phase reads mapped attributes, arrays, query inputs and constants", "[apps]") {
  const std::string name = GENERATE("first", "second", "global");
  const auto [expression, expected] = GENERATE(table<std::string, Scores>({
      {"sum(attribute(rows) * query(rows))", {3 * 10 + 4 * 20, 0}},
      {"sum(reduce(attribute(rows), prod, k) + 1)", {3 + 8 + 2, 2}},
      {"sum(tensorFromWeightedSet(attribute(tags),k) * constant(table))", {2 * (1 + 2), 0}},
      {"sum(reduce(tensorFromLabelsWithOffset(attribute(list),k,p), sum, p) * constant(table))",
       {30 + 40, 0}},
  }));
  CAPTURE(name, expression);
  const Shop shop;
  shop.write("table.json", R"({"blocks": {"a": [1, 2], "7": [30, 40]}})");
  shop.write_profile(
      "inputs {\n query(rows) tensor<float>(k{},x[2])\n}\n"
      "constants {\n table tensor<float>(k{},x[2]): file:table.json\n}\n" +
      (name == "first" ? "" : phase("first", "1")) + phase(name, expression));
  CHECK(shop.scores(R"j({"input.query(rows)": {"b": [10, 20], "c": [1, 1]}})j") == expected);
}

TEST_CASE("eval gives what each phase makes of a NaN, an infinity and a score of the query alone", "[apps]") {
  const std::string name = GENERATE("first", "second", "global");
  const std::string expression = GENERATE("attribute(i)", "1 / attribute(flag)", "query(a) + 5",
                                          "same(query(a)) + 5", "five", "firstPhase + 5");
  if (name == "first" && expression.contains("firstPhase")) return;
  CAPTURE(name, expression);
  const Shop shop;
  shop.write_profile(
      "function same(v) {\n expression: v\n}\nfunction five() {\n expression: query(a) + 5\n}\n" +
      (name == "first" ? "" : phase("first", "1")) + phase(name, expression));
  const TemporaryFolder data;
  write_file(data / "feed.jsonl", kFeed);
  Scores scores;
  open_package(shop.path(), "item.p").evaluate({.paths = {data / "feed.jsonl"}}, [&](const Block& block) {
    scores.append_range(block.results.scores.cells<double>());
  });
  CAPTURE(scores);
  CHECK(are_same(scores, shop.scores()));
}

TEST_CASE("Two schemas that give a long function one name both get the first one's text", "[apps]") {
  const Shop shop;
  for (const auto& [schema, term] : {std::pair{"item", "1"}, std::pair{"shop", "2"}}) {
    std::string sum = "0";
    for (int i = 0; i < 50; ++i) sum += text(" + query({}) + {}", std::string(200, 'q'), term);
    shop.write_profile("function f() {\n expression: " + sum + "\n}\n" + phase("first", "f"), schema);
  }
  const Served served = serve(shop.path(), std::string(kFeed), {{"item", "p"}, {"shop", "p"}});
  REQUIRE(served.error == "");
  CHECK(served.results.at(0).hits.at(0).relevance == served.results.at(1).hits.at(0).relevance);
}

TEST_CASE("A content node refuses a profile that it cannot set up", "[apps]") {
  if (!has_content_node()) SKIP("needs Vespa's C++ code: run `tools/dev vespa apps`");
  const std::string expression = GENERATE("qeury(user)", "bm25(i)", "firstPhase", "attribute(flag).count");
  CAPTURE(expression);
  const Shop shop;
  shop.write_profile(phase("first", expression));
  CHECK_THAT(deploy(shop.path(), "item.p").error, ContainsSubstring("schema 'item', rank profile 'p'"));
}

}  // namespace
}  // namespace onnx2expr::testing
