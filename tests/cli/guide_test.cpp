#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>
#include <filesystem>

#include "support/files.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

namespace fs = std::filesystem;

/// The content of each of the page's code blocks in this language.
std::vector<std::string> blocks_of(const std::string& page, const std::string& language) {
  const std::string opening = "```" + language + "\n";
  std::vector<std::string> blocks;
  for (std::size_t start = page.find(opening); start != std::string::npos;
       start = page.find(opening, start)) {
    start += opening.size();
    blocks.push_back(page.substr(start, page.find("```", start) - start));
  }
  return blocks;
}

TEST_CASE("the guide's offline commands work, and print what it shows") {
  const std::string guide = read_file("docs/guide.md");
  const TemporaryFolder folder;
  fs::create_directory_symlink(fs::absolute("models"), folder / "models");
  std::string script = text("cd '{}'\nPATH='{}':$PATH\n", folder.path(),
                            fs::canonical("/proc/self/exe").parent_path().string());
  for (const std::string& block : blocks_of(guide, "sh")) script += block;
  write_file(folder / "guide.sh", script);

  const std::string command = text("sh -e '{0}/guide.sh' >'{0}/out' 2>'{0}/err'", folder.path());
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor): as a user would
  INFO(read_file(folder / "err"));
  REQUIRE(status == 0);
  CHECK(fs::exists(folder / "app/schemas/shop/rerank.profile"));

  const std::string output = read_file(folder / "out");
  const std::vector<std::string> shown = blocks_of(guide, "text");
  CHECK(shown.size() == 2);
  for (const std::string& block : shown) {
    // The last digits of a score differ between processors, so the guide ends each with "...".
    for (std::size_t start = 0; start < block.size();) {
      const std::size_t end = std::min(block.find("...", start), block.size());
      CHECK_THAT(output, Catch::Matchers::ContainsSubstring(block.substr(start, end - start)));
      start = end + 3;
    }
  }
}

}  // namespace
}  // namespace onnx2expr::testing
