// Stored fields through Vespa's own deployment, feed parser, indexing and updates.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_vector.hpp>
#include <filesystem>

#include "stored/towers.hpp"
#include "vespa_java/jvm.hpp"
#include "vespa_java/scores.hpp"
#include "vespa_java/serving.hpp"

namespace onnx2expr::testing {
namespace {

auto near(const std::vector<double>& scores) {
  return Catch::Matchers::Approx(scores).epsilon(1e-4).margin(1e-5);
}

TEST_CASE("Stored work is read while it is fresh, and never once it is stale", "[apps][stored]") {
  require_harness();
  Towers app(towers(kDot), {.retrieve = GENERATE(false, true)});
  write_file(app.directory + "/schemas/m/users.profile", users_global_phase("m", app.profile().score));
  const std::string profile = GENERATE("m", "users");
  const auto in_vespa = [&](const std::string& feed) {
    return vespa_scores(app.directory, feed, {"m", profile, kQuery});
  };
  const std::vector<double> plain = app.scores(kDocuments, kQuery);
  const std::string feed = app.prepared(kDocuments);
  CHECK(serve(app.directory, feed, {}).warnings == std::vector<std::string>{});
  CHECK_THAT(in_vespa(kDocuments), near(plain));
  CHECK_THAT(in_vespa(feed), near(plain));
  CHECK_THAT(in_vespa(spoiled(feed)), near(app.scores(spoiled(feed), kQuery)));

  const std::string updates =
      R"({"update":"id:n:m::1","fields":{"d":{"modify":{"operation":"replace","cells":[{"address":{"d0":"0","d1":"3"},"value":1e-45}]}}}}
{"update":"id:n:m::2","fields":{"d":{"assign":null}}}
{"update":"id:n:m::3","fields":{"d":{"assign":{"values":[1,2,3,0]}}}}
)";
  CHECK_THAT(in_vespa(spoiled(feed) + updates), near({plain[0], plain[2], plain[0]}));
  // The dump is older than those updates.
  CHECK_THAT(in_vespa(kDocuments + updates + app.prepared(kDocuments, true)),
             near({plain[0], plain[2], plain[0]}));

  app.retrain(towers(kDot, 7));
  const std::vector<double> retrained = app.scores(kDocuments, kQuery);
  CHECK_THAT(retrained, !near(plain));
  CHECK_THAT(in_vespa(feed), near(retrained));
  CHECK_THAT(in_vespa(spoiled(feed) + app.prepared(feed, true)), near(retrained));
  if (app.profile().retrieval)
    CHECK_THAT(vespa_scores(app.directory, feed, {"m", profile, Retriever(app.directory).query(kQuery)}),
               near(retrained));
}

TEST_CASE("Stored columns may be unset, and an increment makes them stale", "[apps][stored]") {
  require_harness();
  const std::string model = model_from_text(
      R"(g (float[1,3] d, float[1,1] q) => (y) <float zero = {0}> { gaps = IsNaN(d)  known = Where(gaps, zero, d)
           a = MatMul(known, w1)  b = Tanh(a)  c = MatMul(b, w2)  y = Mul(c, q) })",
      {{"w1", weights({3, 256}, 1)}, {"w2", weights({256, 1}, 2)}});
  const Towers app(model, {.features = {{"d", {"attribute(a)", "log(1 + attribute(b))", "attribute(c)"}}}});
  const std::string documents = R"({"put":"id:n:m::1","fields":{"a":0.1,"b":7}})";
  const Search search{"m", "m", R"json({"input.query(q)": 2})json"};
  const std::string feed = spoiled(app.prepared(documents));
  CHECK(vespa_scores(app.directory, feed, search).at(0) > 100);
  CHECK_THAT(
      vespa_scores(app.directory, feed + R"({"update":"id:n:m::1","fields":{"b":{"increment":1}}})", search),
      near(app.scores(with_replaced(documents, "7", "8"), search.query)));
}

TEST_CASE("The shared variable-length cases keep their scores with stored fields", "[apps][stored]") {
  require_harness();
  for (const std::filesystem::path& source :
       std::filesystem::directory_iterator(shared_path("data/variable-length"))) {
    if (!std::filesystem::is_directory(source)) continue;
    CAPTURE(source);
    const TemporaryFolder folder;
    for (const char* file : {"services.xml", "schemas/doc.sd"})
      write_file(folder / file, read_file(source / "app" / file));
    const CompileOptions options = stored_case(source, folder.path());
    const Program program = compile_adding_fields(source / "model.onnx", options);
    if (program.profile().stored.empty()) continue;
    program.write(*options.package);
    const Search search{"doc", "m", read_file(source / "query.json")};
    const std::string feed = read_file(source / "feed.jsonl");
    const std::string prepared = Feeder(folder.path()).prepare(feed);
    const std::vector<double> plain = vespa_scores(folder.path(), feed, search);
    CHECK_THAT(vespa_scores(folder.path(), prepared, search), near(plain));
    CHECK_THAT(vespa_scores(folder.path(), spoiled(prepared), search), !near(plain));
  }
}

}  // namespace
}  // namespace onnx2expr::testing
