#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_vector.hpp>
#include <filesystem>

#include "models/cases.hpp"
#include "stored/towers.hpp"
#include "support/errors.hpp"

namespace onnx2expr::testing {
namespace {

auto near(const std::vector<double>& scores) {
  return Catch::Matchers::Approx(scores).epsilon(1e-4).margin(1e-5);
}

bool has_note(const Program& program, std::string_view part) {
  return std::ranges::any_of(program.notes(), [&](const std::string& note) { return note.contains(part); });
}

TEST_CASE("A prepared document is scored from its stored fields, and any other from its own") {
  const Towers app(towers(kDot), {.optimize = GENERATE(true, false)});
  const std::vector<double> plain = app.scores(kDocuments, kQuery);
  CHECK(plain[0] != plain[1]);
  const std::string feed = app.prepared(kDocuments);
  CHECK_THAT(app.scores(feed, kQuery), near(plain));
  for (const auto& [score, right] : std::views::zip(app.scores(spoiled(feed), kQuery), plain))
    CHECK(std::fabs(score - right) > 1);

  write_file(app.directory + "/schemas/m/heir.profile", "rank-profile heir inherits m {\n}\n");
  CHECK(app.scores(spoiled(feed), kQuery, "heir") == app.scores(spoiled(feed), kQuery));
  const NamedTensors row{{"attribute(d)", floats({1, 4}, {1, 2, 3, 0})}};
  CHECK_THAT(open_package(app.directory, "heir").evaluate(row, {.query_body = kQuery}).scores.to_doubles(),
             near({plain[0]}));
  CHECK(open_package(app.directory, "m").verify().verdict == Verdict::Verified);
}

TEST_CASE("The least change of a source makes its stored work stale") {
  const Towers app(towers(kDot));
  const std::string changed = GENERATE("[1,2,3,1e-45]", "[1.0000001,2,3,0]", "[2,1,3,0]", "null");
  const std::string feed = with_replaced(spoiled(app.prepared(kDocuments)), "[1,2,3,0]", changed);
  CHECK(app.scores(feed, kQuery)[0] ==
        app.scores(with_replaced(kDocuments, "[1,2,3,0]", changed), kQuery)[0]);
}

TEST_CASE("Retraining makes stored work stale, unless only the query's tower changes") {
  Towers app(towers(kDot));
  const std::string feed = spoiled(app.prepared(kDocuments));
  app.options.model.store.clear();
  app.retrain(towers(kDot, 1, 7));
  CHECK(has_note(*app.program, "`--store d`"));
  CHECK(app.scores(feed, kQuery) != app.scores(kDocuments, kQuery));
  app.retrain(towers(kDot, 7, 7));
  CHECK(app.scores(feed, kQuery) == app.scores(kDocuments, kQuery));
  CHECK(app.prepared(feed) == app.prepared(kDocuments));
}

TEST_CASE("Columns are stored with their missing values, and those of the match are left out") {
  const std::string model = model_from_text(
      R"(g (float[1,3] d, float[1,1] text, float[1,1] q) => (y) <float zero = {0}> { gaps = IsNaN(d)  known = Where(gaps, zero, d)
           a = MatMul(known, w1)  b = Tanh(a)  c = MatMul(b, w2)  p = Mul(text, q)  y = Add(c, p) })",
      {{"w1", weights({3, 256}, 1)}, {"w2", weights({256, 1}, 2)}});
  const Towers app(model, {.features = {{"d", {"attribute(a)", "log(1 + attribute(b))", "attribute(c)"}},
                                        {"text", {"bm25(title)"}}}});
  const std::string documents = R"({"put":"id:n:m::1","fields":{"a":0.1,"b":7}})";
  const std::string query = R"json({"input.query(q)": 2, "ranking.features.bm25(title)": 3})json";
  const std::string feed = app.prepared(documents);
  CHECK_THAT(app.scores(feed, query), near(app.scores(documents, query)));
  CHECK(app.scores(spoiled(feed), query)[0] > 100);
  CHECK(app.scores(with_replaced(spoiled(feed), R"("b":7)", R"("b":7,"c":0)"), query)[0] < 100);

  CompileOptions options = app.options;
  options.model.store = {"text"};
  check_error([&] { compile_bytes(model, options); }, ErrorKind::BadOption, {"bm25(title)", "matched"});
}

TEST_CASE("A layer over a stored input and a live one is split") {
  const std::string model = model_from_text(
      R"(g (float[1,4] q, float[1,256] d, float[1,8] live) => (y) { all = Concat <axis = 1> (q, d, live)
           a = MatMul(all, w1)  b = Relu(a)  y = MatMul(b, w2) })",
      {{"w1", weights({268, 128}, 1)}, {"w2", weights({128, 1}, 2)}});
  const Towers app(model);
  for (const Explanation& costs : {app.program->explain(), open_package(app.directory).explain()}) {
    CHECK(costs.at_feed > 2 * costs.per_document);
    CHECK(costs.stored_bytes == 8 + (4 * 128) + (4 * 256));
    check_mentions(costs.text(), {"Done at feed time", "1544 bytes"});
  }
}

TEST_CASE("What would not pay is not stored, and what would is suggested") {
  const Towers cheap(
      model_from_text("g (float[1,4] q, float[1,4] d) => (y) { p = Mul(q, d)  y = ReduceSum(p) }"));
  CHECK(cheap.profile().stored.empty());
  CHECK(has_note(*cheap.program, "nothing is stored"));
  CHECK(cheap.prepared(kDocuments) == kDocuments);
  CHECK(
      has_note(compile_bytes(towers(kDot), {.model = {.inputs = {{"q", {"query(q)"}}}}}), R"(--store "d")"));
  CHECK(!has_note(compile_bytes(towers(kDot)), "--store"));
}

TEST_CASE("Options that cannot store are refused with the cause") {
  const auto refuses = [](CompileOptions options, std::initializer_list<std::string_view> parts) {
    options.model.inputs.insert({"q", {"query(q)"}});
    check_error([&] { compile_bytes(towers(kDot), options); }, ErrorKind::BadOption, parts);
  };
  refuses({.model = {.store = {"dd"}}}, {"--store", "'d'"});
  refuses({.model = {.store = {"q"}}}, {"query(q)", "all documents"});
  refuses({.model = {.retrieve = true}}, {"--store"});
  refuses({.model = {.store = {"d"}}, .profile = {.phase = Phase::Global}}, {"second phase"});

  const TemporaryFolder folder;
  const PackageOptions package{folder.path(), "item"};
  write_file(folder / "schemas/item.sd", R"(schema item {
  document item {
    field d type tensor<float>(x[4]) { indexing: attribute }
  }
  field made type tensor<float>(x[4]) { indexing: input d | attribute }
})");
  refuses({.model = {.inputs = {{"d", {"attribute(made)"}}}, .store = {"d"}}, .package = package},
          {"'made'", "computes"});
  refuses({.model = {.inputs = {{"d", {"exp(attribute(d))"}}}, .store = {"d"}}, .package = package},
          {"last bits"});
  const CompileOptions options{.model = {.inputs = {{"q", {"query(q)"}}}, .store = {"d"}, .retrieve = true},
                               .profile = {.name = "model"},
                               .package = package};
  refuses(options, {"field model_stamp type long", "distance-metric: dotproduct"});
  write_file(folder / "m.onnx", towers(kDot));
  compile_adding_fields(folder / "m.onnx", options).write(package);
  const std::string schema = read_file(folder / "schemas/item.sd");
  write_file(folder / "schemas/item.sd", with_replaced(schema, "metric: dotproduct", "metric: angular"));
  refuses(options, {"cannot hold", "distance-metric: dotproduct"});
}

/// Returns whether the model stores anything.
bool check_same_scores(const std::string& directory, const std::string& feed, const std::string& query) {
  const TemporaryFolder folder;
  const Program program = open_package(directory, "m");
  const auto scores = [&](const std::string& documents) {
    write_file(folder / "feed.jsonl", documents);
    std::vector<double> all;
    program.evaluate({.paths = {folder / "feed.jsonl"}, .query_body = query},
                     [&](const Block& block) { all.append_range(block.results.scores.to_doubles()); });
    return all;
  };
  const std::string prepared = Feeder(directory, "m").prepare(feed);
  CHECK_THAT(scores(prepared), near(scores(feed)));
  if (program.profile().stored.empty()) return false;
  CHECK(scores(spoiled(prepared)) != scores(prepared));
  return true;
}

TEST_CASE("The shared models that have a query give the same scores from stored fields") {
  int storing = 0;
  for (const ModelCase& model : model_cases(shared_path("data/models"))) {
    if (model.query_inputs.empty()) continue;
    CAPTURE(model.name);
    const TemporaryFolder folder;
    const PackageOptions package{.directory = folder.path(), .constants = ConstantFormat::Tbf};
    CompileOptions options{
        .model = model.options_with_query(), .profile = {.name = "m"}, .package = package, .verify = false};
    options.model.score = model.score_output + ":0";
    for (const std::string& input : std::views::keys(model.options.shapes)) {
      if (!std::ranges::contains(model.query_inputs, input)) options.model.store.push_back(input);
    }
    const Program program = compile(model.path(), options);
    program.write(package);
    const std::vector<InputValues> documents = sampled(program, 6);
    storing += check_same_scores(folder.path(), feed_for(program.profile(), documents),
                                 query_for(program.profile(), documents[0]));
  }
  CHECK(storing >= 5);
}

TEST_CASE("The shared variable-length cases give the same scores from stored fields") {
  int storing = 0;
  for (const std::filesystem::path& source :
       std::filesystem::directory_iterator(shared_path("data/variable-length"))) {
    if (!std::filesystem::is_directory(source)) continue;
    CAPTURE(source);
    const TemporaryFolder folder;
    write_file(folder / "schemas/doc.sd", read_file(source / "app/schemas/doc.sd"));
    const CompileOptions options = stored_case(source, folder.path());
    compile_adding_fields(source / "model.onnx", options).write(*options.package);
    storing +=
        check_same_scores(folder.path(), read_file(source / "feed.jsonl"), read_file(source / "query.json"));
  }
  CHECK(storing >= 1);
}

}  // namespace
}  // namespace onnx2expr::testing
