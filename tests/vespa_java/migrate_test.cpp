#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_vector.hpp>

#include <algorithm>
#include <ranges>

#include "migrate/samples.hpp"
#include "onnx2expr/migrate.hpp"
#include "vespa_java/serving.hpp"

namespace onnx2expr::testing {
namespace {

void check_same_hit(const Hit& before, const Hit& after) {
  CHECK(after.relevance == Catch::Approx(before.relevance).epsilon(1e-6));
  REQUIRE(
      std::ranges::equal(std::views::keys(after.match_features), std::views::keys(before.match_features)));
  for (const auto& [name, cells] : before.match_features)
    CHECK_THAT(after.match_features.at(name), Catch::Matchers::Approx(cells).epsilon(1e-6));
}

Migration check_same_hits(const Files& files, const std::vector<Search>& searches) {
  const TemporaryFolder folder;
  write_files(folder / "app", files);
  const Served before = serve(folder / "app", kFeed, searches);
  REQUIRE(before.error == "");
  const Migration migration = migrate(folder / "app", folder / "fast");
  const Served after = serve(folder / "fast", kFeed, searches);
  CAPTURE(migration.text(), after.error, after.warnings);
  REQUIRE(after.error.empty());
  CHECK(after.warnings.size() <= before.warnings.size());
  for (const auto& [search, old, now] : std::views::zip(searches, before.results, after.results)) {
    CAPTURE(search.profile, old.error, now.error);
    REQUIRE(old.hits.size() == 3);
    REQUIRE(now.hits.size() == 3);
    CHECK(old.hits[0].relevance != old.hits[1].relevance);
    for (const auto& [first, second] : std::views::zip(old.hits, now.hits)) check_same_hit(first, second);
  }
  return migration;
}

void check_all_moved(const Migration& migration) {
  INFO(migration.text());
  CHECK(!migration.models.empty());
  CHECK(std::ranges::all_of(migration.models, &MigratedModel::is_moved));
}

TEST_CASE("A migrated application gives the hits that it gave before", "[migrate]") {
  std::vector<Search> searches{{"item", "plain", R"json({"input.query(user)": [[7, 8]]})json"}};
  for (const char* profile : {"plain", "doubled", "spelled", "reranked", "from-file", "by_path", "forests",
                              "other_mix", "outer", "outer.inner"})
    searches.push_back({"item", profile});
  check_all_moved(check_same_hits(every_call(), searches));
}

TEST_CASE("Applications in the shapes of Vespa's samples keep their hits", "[migrate]") {
  const Sample sample = GENERATE(from_range(samples()));
  CAPTURE(sample.profiles);
  Files files = application_with(sample.profiles);
  files.insert_range(sample.files);
  std::vector<Search> searches;
  for (const std::string& profile : sample.searched) searches.push_back({"item", profile, sample.query});
  check_all_moved(check_same_hits(files, searches));
}

TEST_CASE("A global phase keeps its scores over a scalar and over a document's string", "[migrate]") {
  Files files = application_with(R"(
    rank-profile squared {
        function x() {
            expression: attribute(b)
        }
        global-phase {
            expression: onnx("square.onnx")
        }
    }
    rank-profile coloured {
        global-phase {
            expression: lightgbm("colours.json")
        }
    })");
  files["models/square.onnx"] = model_from_text("g (float x) => (float y) { y = Mul(x, x) }");
  files["models/colours.json"] =
      lightgbm_dump("lambdarank", {"attribute(a)", "attribute(b)", "attribute(colour)"}, true);
  const Migration migration = check_same_hits(files, {{"item", "squared"}, {"item", "coloured"}});
  INFO(migration.text());
  REQUIRE(migration.models.size() == 2);
  CHECK(migration.models[0].after);
  CHECK(migration.models[1].is_moved);
}

TEST_CASE("Heirs that feed a model otherwise keep their scores", "[migrate]") {
  Files files = application_with(R"(
    onnx-model lookup {
        file: models/lookup.onnx
        input ids: rankingExpression(picked)
    }
    rank-profile three {
        function picked() {
            expression: attribute(ids)
        }
        first-phase {
            expression: sum(onnx(lookup))
        }
    }
    rank-profile two inherits three {
        function picked() {
            expression: tensor<float>(d0[1],d1[2])(attribute(ids){d0:0,d1:(d1)})
        }
    })");
  const Migration migration = check_same_hits(files, {{"item", "three"}, {"item", "two"}});
  REQUIRE(migration.models.size() == 2);
  CHECK(!migration.models[0].is_moved);
  CHECK(migration.models[1].is_moved);
}

}  // namespace
}  // namespace onnx2expr::testing
