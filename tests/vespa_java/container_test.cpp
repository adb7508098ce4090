// Bindings that deploy, but make the container fail or go wrong unless they are written with care.
// deploys.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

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

  static constexpr const char* kCompile = "compile m.onnx -o app --schema item --features x=@columns.txt";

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
