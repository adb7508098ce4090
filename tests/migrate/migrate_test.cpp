#include "onnx2expr/migrate.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <filesystem>
#include <regex>

#include "cli/shell.hpp"
#include "migrate/applications.hpp"
#include "onnx2expr/onnx2expr.hpp"

namespace onnx2expr::testing {
namespace {

using Scores = std::vector<double>;

const std::string kPlain = std::string(kBase) + R"(
    rank-profile plain inherits base {
        first-phase {
            expression: sum(onnx(pair).score)
        }
    })";

constexpr const char* kForest = R"(
    rank-profile forest {
        function mixed() {
            expression: attribute(b) - 1
        }
        first-phase {
            expression: xgboost("dump.json")
        }
    })";

/// An application in `app`, and its copy in `fast`.
class Move : public Shell {
 public:
  explicit Move(const Files& files) {
    write_files(path("app"), files);
    write("feed.json", kFeed);
  }

  Migration migrated(const MigrateOptions& options = {}) const {
    return migrate(path("app"), path("fast"), options);
  }

  Scores scores(const std::string& profile) const {
    Scores all;
    open_package(path("fast"), profile).evaluate({.paths = {path("feed.json")}}, [&](const Block& block) {
      all.append_range(block.results.scores.cells<double>());
    });
    return all;
  }

  Files files_in(const std::string& folder) const {
    Files files;
    for (const auto& entry : fs::recursive_directory_iterator(path(folder))) {
      if (entry.is_regular_file())
        files[entry.path().lexically_relative(path(folder))] = read_file(entry.path());
    }
    return files;
  }

  void replace(const std::string& file, const std::string& old, const std::string& now) const {
    std::string content = read(file);
    write(file, content.replace(content.find(old), old.size(), now));
  }
};

std::string without_block(std::string source) {
  const std::size_t begin = source.rfind('\n', source.find("# onnx2expr begin"));
  return source.erase(begin, source.find('\n', source.find("# onnx2expr end")) - begin);
}

TEST_CASE("Migrating changes only the calls, and adds one block") {
  const Files original = application_with(kPlain);
  const Move move(original);
  fs::permissions(move.path("app/services.xml"), fs::perms::owner_read | fs::perms::owner_write);
  const std::string table = move.expect("migrate app -o fast", 0, {"wrote fast"});
  check_mentions(table, {"onnx(pair)", "item.plain, first phase", "moved", "ONNX Runtime"});
  CHECK(move.files_in("app") == original);
  CHECK(move.scores("plain") == Scores{112, 129, 105});
  CHECK(fs::status(move.path("fast/services.xml")).permissions() ==
        fs::status(move.path("app/services.xml")).permissions());

  Files copy = move.files_in("fast");
  std::string& schema = copy.at("schemas/item.sd");
  schema = std::regex_replace(without_block(schema), std::regex("pair_y"), "onnx(pair).score");
  for (const auto& [path, content] : original) CHECK(copy.at(path) == content);
}

TEST_CASE("Each way to call a model is moved") {
  const Move move(every_call());
  const Migration migration = move.migrated();
  INFO(migration.text());
  CHECK(migration.models.size() == 10);
  for (const MigratedModel& model : migration.models)
    CHECK((model.is_moved || model.phase == "global phase"));
  CHECK(move.scores("doubled") == Scores{212, 229, 205});
  CHECK(move.scores("from-file") == Scores{336, 387, 315});
  CHECK(move.scores("outer.inner") == Scores{336, 387, 315});
  CHECK(move.scores("by_path") == Scores{321, 1204000, 50002});
  check_mentions(migration.text(), {"lists onnx(pair) among its features", "equals a threshold"});
  check_mentions(move.read("fast/schemas/item.sd"), {"match-features: both onnx(pair).score",
                                                     "# not onnx(pair).other", "use_fast_forest: true"});
  CHECK(!std::regex_search(move.read("fast/schemas/item/nested/outer.profile"), std::regex("[^\r]\n")));

  const Files first = move.files_in("fast");
  move.expect("migrate fast -o again", 0);
  CHECK(move.scores("plain") == Scores{112, 129, 105});
  CHECK(move.files_in("again") == first);
}

TEST_CASE("One command refreshes the copy after retraining") {
  const Move move(application_with(kPlain + kForest));
  move.migrated();
  const std::size_t count = move.files_in("fast").size();
  move.write("fast/.git/HEAD", "mine");
  move.write("app/files/pair.onnx", pair_model(20));
  move.replace("app/models/dump.json", "0.125", "0.375");
  move.migrated();
  CHECK(move.scores("plain") == Scores{122, 159, 110});
  CHECK(move.files_in("fast").size() == count + 1);

  SECTION("The copy may become the application") {
    move.replace("fast/schemas/item.sd", "sum(pair_y)", "sum(pair_y()) + 1");
    move.write("fast/files/pair.onnx", pair_model(30));
    move.replace("fast/models/dump.json", "0.125", "0.625");
    move.expect("migrate fast -o fast/", 0);
    CHECK(move.scores("plain") == Scores{133, 190, 116});
    CHECK(move.files_in("fast").size() == count + 1);
    const Files edited = move.files_in("fast");
    move.expect("migrate app -o fast", 1, {"would be lost", "schemas/item.sd"});
    CHECK(move.files_in("fast") == edited);
  }
  SECTION("An edit of the compiled text is not lost") {
    move.replace("fast/schemas/item.sd", "function pair_y()", "function inline pair_y()");
    move.expect("migrate fast -o fast", 1, {"schemas/item.sd, line", "has been edited"});
  }
  SECTION("A name that hits show does not change") {
    move.replace("fast/schemas/item.sd", "inherits base {", "inherits base {\nmatch-features: pair_y");
    move.expect("migrate fast -o fast", 1, {"names 'pair_y'"});
  }
}

TEST_CASE("A model that cannot be moved is left, with the reason") {
  const auto [profiles, reason] = GENERATE(table<std::string, std::string>({
      {"onnx-model m { uri: https://example.com/m.onnx }\nrank-profile p { first-phase { expression: "
       "sum(onnx(m)) } }",
       "remote"},
      {R"(rank-profile p { first-phase { expression: lightgbm("gone.json") } })", "no file models/gone.json"},
      {R"(rank-profile p { first-phase { expression: sum(onnx("../up.onnx")) } })", "expected a path inside"},
      {R"(rank-profile p { first-phase { expression: xgboost("dump.json") } })",
       "'mixed' is no rank feature"},
      {R"(rank-profile p { first-phase { expression: sum(onnx_vespa("lookup.onnx")) } })", "own conversion"},
      {R"(rank-profile p { function f(mixed) { expression: xgboost("dump.json") }
          function mixed() { expression: attribute(a) }
          first-phase { expression: f(2) } })",
       "parameter 'mixed'"},
      {kBase, "no expression calls it"},
      {std::string(kBase) + "rank-profile p inherits base { summary-features: onnx(pair).score }",
       "hits show"},
      {std::string(kBase) + "rank-profile p inherits base { function f() { expression: onnx(pair) } }",
       "no phase"},
      {std::string(kBase) + "rank-profile p inherits base { first-phase { expression: onnx(pair).y } }",
       "no output 'y'"},
      {R"(rank-profile p { function mixed() { expression: attribute(a) }
          first-phase { expression: xgboost("dump.json") }
          rank-properties { vespa.eval.use_fast_forest: true } })",
       "turns FastForest on"},
      {R"(rank-profile p { first-phase { expression: xgboost("fields.json") } }
          rank-profile left inherits p {}
          rank-profile right inherits p {}
          rank-profile both inherits left, right {})",
       "from two parents"},
      {R"(onnx-model m {
            file: models/lookup.onnx
            input ids: attribute(ids)
            gpu-device: 0
          }
          rank-profile p { global-phase { expression: sum(onnx(m)) } })",
       "GPU"},
  }));
  const Files original = application_with(profiles);
  const Move move(original);
  const Migration migration = move.migrated();
  REQUIRE(migration.models.size() == 1);
  CHECK(!migration.models[0].is_moved);
  check_mentions(migration.models[0].reason, {reason});
  Files copy = move.files_in("fast");
  copy.erase("onnx2expr/migrated.sums");
  CHECK(copy == original);
}

TEST_CASE("A model that would gain nothing is left") {
  Files files = application_with(R"(
    rank-profile p {
        function x() { expression: tensor<float>(d0[256],d1[256])(attribute(a) + d0 - d1) }
        global-phase { expression: sum(onnx("square.onnx")) }
    })");
  files["models/square.onnx"] =
      model_from_text("g (float[256,256] x) => (float[256,256] y) { y = MatMul(x, x) }");
  const Move move(files);
  const MigratedModel model = move.migrated().models.at(0);
  CHECK(model.reason == "it would gain nothing");
  CHECK(model.after.value() > model.before.value() / 2);
  CHECK(move.read("fast/schemas/item.sd") == files.at("schemas/item.sd"));
}

TEST_CASE("FastForest never rounds a forest that is not compiled for it") {
  const std::string heir =
      GENERATE(R"(second-phase { expression: lightgbm("ranker.json") })",
               "second-phase { expression: if(attribute(a) < 0.1, 1, 2) + if(attribute(b) < 0.1, 1, 2) }");
  const Move move(application_with(text("{}\nrank-profile heir inherits forest {{ {} }}", kForest, heir)));
  const Migration migration =
      move.migrated({.leave = heir.contains("ranker") ? std::vector<std::string>{"ranker.json"}
                                                      : std::vector<std::string>{}});
  check_mentions(migration.text(), {"FastForest is left off", "profile 'heir'"});
  CHECK(!move.read("fast/schemas/item.sd").contains("use_fast_forest"));
}

TEST_CASE("Migrate refuses a place that it would harm") {
  const Files original = application_with(kPlain);
  const Move move(original);
  move.write("other/notes.txt", "mine");
  fs::create_directory_symlink("app", move.path("link"));
  for (const char* target : {"app", "app/fast", "link/", "link/fast", ".", "app/schemas/.."})
    move.expect(text("migrate app -o {}", target), 2, {"would change app"});
  move.expect("migrate app -o other", 2, {"did not write"});
  move.expect("migrate other -o fast", 1, {"expected an application"});
  move.expect("migrate app -o fast --leave pear", 1, {"'pair'"});
  CHECK(move.run("migrate app -o fast", "ulimit -f 40 &&").status == 1);
  CHECK(move.files_in("app") == original);
  CHECK(!fs::exists(move.path("fast")));
}

}  // namespace
}  // namespace onnx2expr::testing
