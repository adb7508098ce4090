// Bindings that deploy, but make the container fail or go wrong unless they are written with care.
#include <fmt/format.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>

#include "cli/shell.hpp"
#include "vespa_java/services.hpp"
#include "vespa_java/serving.hpp"

namespace onnx2expr::testing {
namespace {

/// Its model is 10 times the first column, plus the price of 2.
class Shop : public Shell {
 public:
  explicit Shop(const std::string& column) {
    write("app/services.xml", services_xml({"item"}));
    write("app/schemas/item.sd",
          "schema item {\n document item {\n field price type int {\n indexing: attribute\n }\n }\n}\n");
    write("columns.txt", column + "\nattribute(price)\n");
  }

  static constexpr const char* kCompile =
      "compile m.onnx -o app --schema item --onnx never --features x=@columns.txt";

  double score(const std::string& query) const {
    const std::string feed = R"({"put": "id:n:item::1", "fields": {"price": 2}})";
    return vespa_scores(path("app"), feed, {"item", "m", query}).at(0);
  }
};

TEST_CASE("A query input that a binding compares with a string takes text", "[apps]") {
  const Shop shop(GENERATE(R"(query(device) == "tv")", R"(if(query(device) in ["tv", "phone"], 1, 0))"));
  shop.expect(std::string(Shop::kCompile) + " --phase global", 1, {"query(device)", "global phase"});
  shop.expect(Shop::kCompile, 0);
  CHECK(shop.score(R"j({"input.query(device)": "tv"})j") == 12);
  CHECK(shop.score(R"j({"input.query(device)": "watch"})j") == 2);
}

TEST_CASE("A binding with a condition reads its own features in the global phase", "[apps]") {
  const Shop shop(
      GENERATE("if(query(boost) < 5, 3, 4)", "(if (query(boost) == 1, 3, 4))", "2+if(query(boost)<5,1,7)"));
  shop.expect(std::string(Shop::kCompile) + " --phase global", 0);
  CHECK(shop.score(R"j({"input.query(boost)": 1})j") == 32);
}

/// A document with `a` = 1, `b` = 7 and an unset `c`, under a global phase of the user's.
class OwnPhase : public Shell {
 public:
  OwnPhase(const std::string& function, const std::string& phase, const std::string& more = "") {
    std::string fields;
    for (const char* name : {"a", "b", "c"})
      fields += text("field {} type double {{\n indexing: attribute\n}}\n", name);
    write("app/services.xml", services_xml({"item"}));
    write("app/schemas/item.sd",
          text("schema item {{\n document item {{\n{}}}\n rank-profile p {{\n function g() {{\n expression: "
               "{}\n}}\n"
               "first-phase {{\n expression: 1\n}}\n global-phase {{\n expression: {}\n}}\n{}\n}}\n}}\n",
               fields, function, phase, more));
    write("feed.json", kFeed);
  }

  static constexpr const char* kEval = "eval app --name item.p --data feed.json";

  double in_vespa() const { return vespa_scores(path("app"), kFeed, {"item", "p", "{}"}).at(0); }
  double in_eval() const {
    const Outcome outcome = run(kEval);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return std::stod(outcome.out.substr(outcome.out.rfind(',') + 1));
  }

 private:
  static constexpr const char* kFeed = R"({"put": "id:n:item::1", "fields": {"a": 1, "b": 7}})";
};

TEST_CASE("In a global phase, max and min treat a NaN as the Java evaluator does", "[apps]") {
  const std::string extreme = GENERATE(
      "max(attribute(c), 3)", "min(3, attribute(c))", "max(attribute(a), attribute(c))", "max(3, g)",
      "min(g, 3)", "max(1 / attribute(c), 3)", "max(if(attribute(a) > 0, 3, attribute(b)), attribute(c))",
      "max(if(attribute(a) < 0, 3, attribute(b)), attribute(c))");
  CAPTURE(extreme);
  const OwnPhase phase("attribute(c)", text("if(isNan({0}) == 1, 100, {0})", extreme));
  CHECK(phase.in_eval() == phase.in_vespa());
}

TEST_CASE("A global phase that the Java evaluator gets wrong is refused, with a way out", "[apps]") {
  const auto [function, expression, meant, cause] =
      GENERATE(table<std::string, std::string, double, std::string>(
          {{"if(attribute(b) < 5, 10, 20)", "attribute(a) + g", 21, "wrong variables"},
           {"14 / attribute(b)", "g * 3 + g", 8, "overwrites"},
           {"14 / attribute(b)", "g + exp(g) * attribute(a) - exp(2)", 2, "overwrites"}}));
  CAPTURE(expression);
  const OwnPhase wrong(function, expression);
  CHECK_THAT(wrong.in_vespa(), !Catch::Matchers::WithinAbs(meant, 1e-9));
  wrong.expect(OwnPhase::kEval, 1, {cause, "match-features"});

  const OwnPhase mended(function, expression, "match-features: g");
  CHECK_THAT(mended.in_vespa(), Catch::Matchers::WithinAbs(meant, 1e-9));
  CHECK_THAT(mended.in_eval(), Catch::Matchers::WithinAbs(meant, 1e-9));
}

TEST_CASE("A global phase whose sides the Java evaluator swaps is refused", "[apps]") {
  const auto [left, meant] = GENERATE(table<std::string, double>({{"5 <", 1}, {"2 ^", 128}}));
  const OwnPhase wrong("attribute(b)", left + " attribute(b)");
  CHECK(wrong.in_vespa() != meant);
  wrong.expect(OwnPhase::kEval, 1, {"swaps the sides"});

  const OwnPhase mended("attribute(b)", left + " g");
  CHECK(mended.in_vespa() == meant);
  CHECK(mended.in_eval() == meant);
}

TEST_CASE("A global phase that joins mapped rows with a dense matrix is refused, with a way out", "[apps]") {
  const std::string form =
      GENERATE("sum({0} * {1})", "sum(matmul({1}, {0}, x))", "sum(join({0}, {1}, f(a,b)(a * b)))");
  const std::string rows = "(attribute(a) * tensor(h{},x[2]):{p:[1,2],q:[3,4],r:[5,6]})";
  const std::string matrix = "tensor(x[2],y[2]):[[1,2],[3,4]]";
  const std::string product = fmt::format(fmt::runtime(form), rows, matrix);
  constexpr double kMeant = (9 * 3) + (12 * 7);
  CAPTURE(product);
  const OwnPhase wrong(product, "g");
  CHECK(wrong.in_vespa() != kMeant);
  wrong.expect(OwnPhase::kEval, 1, {"loses cells", "match-features"});

  const OwnPhase mended(product, "g", "match-features: g");
  // The stand-in for a content node has the container's fault.
  if (has_content_node()) CHECK(mended.in_vespa() == kMeant);
  CHECK(mended.in_eval() == kMeant);
}

TEST_CASE("A number that a query profile type declares can be sent", "[apps]") {
  const Shop shop("query(boost)");
  shop.write("app/search/query-profiles/default.xml", R"(<query-profile id="default" type="root"/>)");
  shop.write("app/search/query-profiles/types/root.xml",
             text(R"j(<query-profile-type id="root" inherits="native">
                        <field name="ranking.features.query(boost)" type="{}"/>
                      </query-profile-type>)j",
                  GENERATE("double", "float")));
  shop.expect(Shop::kCompile, 0);
  CHECK(shop.score(R"j({"input.query(boost)": 3})j") == 32);
}

}  // namespace
}  // namespace onnx2expr::testing
