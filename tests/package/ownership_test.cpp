#include <sys/stat.h>

#include <catch2/generators/catch_generators.hpp>

#include "package/package_folder.hpp"
#include "package/read_back.hpp"
#include "support/errors.hpp"
#include "vespa/print.hpp"

namespace onnx2expr::testing {
namespace {

namespace fs = std::filesystem;

std::string score_in(const PackageFolder& package, const std::string& name) {
  return vespa::print(package::read_package(package.folder.path(), name).program.score);
}

TEST_CASE_METHOD(PackageFolder, "profiles share an equal table, which goes with the last that uses it") {
  const ConstantFormat format = GENERATE(ConstantFormat::Json, ConstantFormat::Tbf);
  const PackageOptions shop{.schema = "shop", .constants = format};
  const std::string table = compile(small_ranker(1), {.name = "a"}, shop).constants.at(0).file;
  CHECK(compile(small_ranker(1), {.name = "b"}, shop).constants.at(0).file == table);
  CHECK(
      compile(small_ranker(1), {.name = "a"}, {.schema = "news", .constants = format}).constants.at(0).file ==
      table);

  compile(small_ranker(2), {.name = "a"}, shop);
  compile(small_ranker(2), {.name = "b"}, shop);
  CHECK(score_in(*this, "news.a") == vespa::print(small_ranker(1).program.score));
  compile(small_ranker(2), {.name = "a"}, {.schema = "news", .constants = format});
  CHECK(!files().contains(table));
}

TEST_CASE_METHOD(PackageFolder, "a file stays for as long as a profile of the user's reads it") {
  const std::string table = compile(small_ranker(1)).constants.at(0).file;
  const std::string mine = folder / "schemas/m/mine.profile";
  write_file(mine, "rank-profile mine {\n constants {\n w tensor(j[2],k[3]): file : ./" + table + "\r\n}\n}");
  fs::create_symlink("editor@host", folder / "schemas/.#m.sd.profile");
  compile(long_sum(200));
  const std::string expression = paths("schemas/", ".expression").at(0);
  CHECK(files().contains(table));

  write_file(mine, "rank-profile mine { first-phase { expression: file:" +
                       fs::path(expression).stem().string() + "} }");
  compile(long_sum(201));
  CHECK(!files().contains(table));
  CHECK(files().contains(expression));
  fs::remove(mine);
  compile(long_sum(201));
  CHECK(!files().contains(expression));
}

TEST_CASE_METHOD(PackageFolder, "a stateless model's table goes though another has an equal one") {
  compile(small_ranker(1), {.name = "a", .stateless = true});
  compile(small_ranker(1), {.name = "b", .stateless = true});
  compile(small_forest(), {.name = "a", .stateless = true});
  CHECK(paths("models/a.parts").empty());
  CHECK(paths("models/b.parts").size() == 1);
}

TEST_CASE_METHOD(PackageFolder, "a checkout with CRLF line ends opens, and is compiled over") {
  const ProgramText earlier = GENERATE(small_ranker(), long_sum());
  compile(earlier);
  for (const auto& [path, content] : files()) {
    std::string converted;
    for (const char letter : content) converted += letter == '\n' ? "\r\n" : std::string(1, letter);
    write_file(folder / path, converted);
  }
  CHECK(score_in(*this, "m") == vespa::print(earlier.program.score));

  const ProgramText later = ProgramText().input("b", "double").score("b * 2");
  CHECK(compile(later).notes.empty());
  CHECK(paths() == Paths{"onnx2expr/m/m.files", "onnx2expr/m/m.json", "schemas/m.sd", "schemas/m/m.profile",
                         "services.xml"});
  CHECK(files()["schemas/m.sd"].contains("field b"));
}

TEST_CASE_METHOD(PackageFolder, "files that are just what we would write need no list of checksums") {
  const ProgramText text = GENERATE(small_ranker(), long_sum());
  const std::string form = GENERATE("whole", "schema", "stateless");
  const ProfileOptions options{.name = "m", .stateless = form == "stateless"};
  const PackageOptions package{.schema = form == "schema" ? "shop" : ""};
  compile(text, options, package);
  const Files before = files();
  fs::remove_all(folder / "onnx2expr");
  check_mentions(refusal(ProgramText(text).output("more", "2"), options, package),
                 {"not written for this model"});
  compile(text, options, package);
  CHECK(files() == before);
}

TEST_CASE_METHOD(PackageFolder, "one refusal names all the files that were edited") {
  const std::string table = compile(small_ranker()).constants.at(0).file;
  for (const std::string& path : Paths{table, "schemas/m/m.profile", "onnx2expr/m/m.json"})
    write_file(folder / path, files()[path] + " ");
  check_mentions(refusal(small_ranker()), {"has been edited", table, "m.profile", "m.json"});
}

TEST_CASE_METHOD(PackageFolder, "modes stay, also for a constant that gets a new name") {
  compile(small_ranker(1));
  const fs::perms mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  for (const std::string& path : paths()) fs::permissions(folder / path, mode);
  compile(small_ranker(2));
  for (const std::string& path : paths()) CHECK(fs::status(folder / path).permissions() == mode);
}

TEST_CASE_METHOD(PackageFolder, "the user's folders and files stay the same ones when the schema changes") {
  compile(small_ranker());
  write_file(folder / "schemas/m/mine.profile", "rank-profile mine {}");
  fs::create_symlink("../../services.xml", folder / "schemas/m/.gitignore");
  const auto inodes = [&] {
    std::vector<ino_t> numbers;
    for (const char* path : {"schemas", "schemas/m", "schemas/m/mine.profile", "schemas/m/.gitignore"}) {
      struct stat status{};
      REQUIRE(lstat((folder / path).c_str(), &status) == 0);
      numbers.push_back(status.st_ino);
    }
    return numbers;
  };
  const std::vector<ino_t> before = inodes();
  compile(small_forest());
  CHECK(files()["schemas/m.sd"].contains("field a"));
  CHECK(inodes() == before);
}

}  // namespace
}  // namespace onnx2expr::testing
