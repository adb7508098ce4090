#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <filesystem>

#include "stored/towers.hpp"
#include "support/errors.hpp"

namespace onnx2expr::testing {
namespace {

constexpr const char* kFirst = R"({"put":"id:n:m::1","fields":{"d":[1,2,3,0]}})";

TEST_CASE("A feed keeps all but the stored fields as they were written") {
  const Towers app(towers(kDot));
  const std::string others =
      R"("d":[1.0, 2,3e0,0],"t":"é \u00e9 \" } {\\","n":1.10,"big":9007199254740993}})";
  const std::string rest = R"({"remove":"id:n:m::2"}
{"update":"id:n:m::1","fields":{"d":{"assign":[1,1,1,1]}}}
{"put":"id:n:shop::1","fields":{"d":"other"}}
)";
  const std::string feed = R"({"put":"id:n:m::1","condition":"m.n>1","fields":{)" + others + "\n" + rest;
  const std::string prepared = app.prepared(feed);
  CHECK(prepared.starts_with(R"({"put":"id:n:m::1","condition":"m.n>1","fields":{"m_stamp":)"));
  CHECK(prepared.ends_with(others + "\n" + rest));
  CHECK(app.prepared(prepared) == prepared);

  const std::string updates = app.prepared(feed, true);
  CHECK(updates.starts_with(R"({"update":"id:n:m::1","fields":{"m_stamp":{"assign":)"));
  CHECK(std::ranges::count(updates, '\n') == 1);
  CHECK(!updates.contains(R"("d":)"));
}

TEST_CASE("Arrays, pages and line ends give the same feed") {
  const Towers app(towers(kDot));
  const std::string feed = GENERATE(
      text("\xEF\xBB\xBF{0}\r\n\r\n{0}", kFirst), text("[\n{0},\n{0}\n]\n", kFirst),
      text(R"({{"pathId":"/document/v1/","documents":[{0}]}} {{"continuation":{{"token":"a"}}}} {0})",
           kFirst),
      text("{} {}", kFirst,
           "{\n  \"put\": \"id:n:m::1\",\n  \"fields\": {\n    \"d\": [\n 1,\n 2,\n 3,\n 0\n ]\n  }\n}"));
  CHECK(app.prepared(feed) == app.prepared(kFirst) + app.prepared(kFirst));
}

TEST_CASE("Threads keep the order of a long feed, and name its first fault", "[threads]") {
  const Towers app(towers(kDot));
  std::string feed;
  for (int number = 0; number < 3000; ++number)
    feed += text(R"({{"put":"id:n:m::{0}","fields":{{"d":[{0},1,2,3]}}}})", number) + "\n";
  const Feeder feeder(app.directory);
  const std::string prepared = feeder.prepare(feed, {.threads = 4});
  CHECK(std::ranges::count(prepared, '\n') == 3000);
  CHECK((prepared == feeder.prepare(feed, {.threads = 1})));
  const std::string faulty = with_replaced(with_replaced(feed, "[1100,", "["), "[2900,", "[");
  check_error([&] { feeder.prepare(faulty, {.threads = 4}); }, ErrorKind::BadData,
              {"line 1101", "field 'd'"});
}

TEST_CASE("A faulty feed is refused, and nothing is written") {
  const Towers app(towers(kDot));
  const auto refuses = [&](const std::string& feed, std::initializer_list<std::string_view> parts,
                           bool update = false) {
    write_file(app.folder / "in.jsonl", feed);
    check_error(
        [&] {
          Feeder(app.directory)
              .write({app.folder / "in.jsonl"}, app.folder / "out.jsonl", {.update = update});
        },
        ErrorKind::BadData, parts);
    CHECK(!std::filesystem::exists(app.folder / "out.jsonl"));
  };
  const std::string first = std::string(kFirst) + "\n";
  refuses(first + first.substr(0, 35), {"in.jsonl", "line 2", "cut short"});
  refuses("", {"no document", "in.jsonl"});
  refuses("[" + first, {"array", "cut short"});
  refuses(first + first.substr(0, 12) + "\n" + first, {"line 2", "quote"});
  refuses("d_0,d_1\n1,2\n", {"expected a Vespa feed"});
  refuses(std::string("\xFF\xFE{\0\"\0", 6), {"UTF-8"});
  refuses(R"({"d":[1,2,3,0]})", {"a Vespa document"});
  refuses(R"({"put":"id:n:m::1","fields":{"dd":[1,2,3,0]}})", {"'d'"});
  refuses(R"({"put":"id:n:shop::1","fields":{}})", {"'shop'"});
  refuses(R"({"id":"1","fields":{"d":[1,2,3,0]}})", {"whole id"}, true);
  check_error([&] { Feeder(app.directory).write({app.folder / "in.jsonl"}, app.folder / "in.jsonl"); },
              ErrorKind::BadOption, {"in.jsonl"});

  compile_bytes(towers(kDot)).write({app.folder / "plain"});
  check_error([&] { const Feeder feeder(app.folder / "plain"); }, ErrorKind::BadOption, {"--store"});
}

}  // namespace
}  // namespace onnx2expr::testing
