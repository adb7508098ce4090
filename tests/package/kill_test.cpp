#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <catch2/generators/catch_generators.hpp>
#include <cerrno>
#include <set>

#include "package/package_folder.hpp"
#include "package/read_back.hpp"
#include "vespa/print.hpp"

namespace onnx2expr::testing {
namespace {

/// The calls that change or flush a file, at the end of this file, count this down. 0 is never.
int calls_until_kill = 0;
bool can_exchange_folders = true;

int counted(long call, auto... arguments) {
  if (calls_until_kill > 0 && --calls_until_kill == 0) std::raise(SIGKILL);
  return static_cast<int>(syscall(call, arguments...));
}

struct Version {
  ProgramText text;
  ProfileOptions options{.name = "m"};
  PackageOptions package;
};

class KilledFolder : public PackageFolder {
 public:
  void install(const Version& version) const {
    PackageOptions package = version.package;
    package.directory = folder.path();
    package::write_package(package::emit(version.text.program, version.options, package).profile, package,
                           {.manifest_copy = folder / "copy.json"});
  }

  /// False if the write ended before that call.
  bool is_killed_at(int call, const Version& version) const {
    const int status = status_of([&] {
      calls_until_kill = call;
      install(version);
    });
    REQUIRE((status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)));
    return status != 0;
  }

  /// The schemas and profiles, and the files that they refer to.
  Files as_vespa_reads_it() const {
    const Files all = files();
    Files read;
    std::string texts;
    for (const auto& [path, content] : all) {
      const std::string extension = std::filesystem::path(path).extension();
      const bool is_vespas = path.starts_with("schemas/") || path.starts_with("constants/");
      if (is_vespas && !content.empty())
        CHECK(std::set<std::string>{".sd", ".profile", ".expression", ".json"}.contains(extension));
      if (path.starts_with('.') || (extension != ".sd" && extension != ".profile" && extension != ".model"))
        continue;
      texts += read[path] = content;
    }
    for (const auto& [path, content] : all) {
      const std::string name = std::filesystem::path(path).filename();
      if (!path.starts_with('.') && !content.empty() && name.contains('.') && texts.contains(name))
        read[path] = content;
    }
    return read;
  }

  /// The manifest and the expressions, or the error.
  std::string as_eval_reads_it() const {
    std::string read;
    const std::string error = error_of([&] {
      const package::StoredModel stored = package::read_package(folder.path());
      read = stored.profile.manifest();
      for (const ir::Output& output : stored.program.outputs) read += vespa::print(output.value);
    });
    return error.contains("expected a package with a manifest") ? "no package" : read + error;
  }

  std::pair<Files, std::string> model() const { return {as_vespa_reads_it(), as_eval_reads_it()}; }
};

ProgramText with_long_output(ProgramText text, int terms) {
  std::string sum = "x";
  for (int term = 2; term < terms; ++term) sum += " + sin(x * " + std::to_string(term) + ")";
  return text.output("z", sum);
}

ProgramText wider_ranker() {
  return ProgramText()
      .input("x", "tensor<float>(k[5])")
      .weights("w", "tensor<float>(k[5])")
      .score("reduce(x * w, sum)");
}

ProgramText without_score() {
  return ProgramText()
      .input("x", "tensor<float>(k[5])")
      .weights("w", "tensor<float>(k[5])", 2)
      .output("y", "x * w");
}

/// Each is a model, if there is one, and what replaces it.
std::pair<std::optional<Version>, Version> replacement(const std::string& name) {
  const ProfileOptions stateless{.name = "m", .stateless = true};
  const PackageOptions shop{.schema = "shop"};
  if (name == "the first model") return {std::nullopt, {small_ranker()}};
  if (name == "other weights and long expressions")
    return {Version{with_long_output(small_ranker(1), 200)}, {with_long_output(small_ranker(2), 201)}};
  if (name == "another format")
    return {Version{small_ranker(1)},
            {.text = small_ranker(2), .package = {.constants = ConstantFormat::Tbf}}};
  if (name == "other fields") return {Version{small_ranker()}, {wider_ranker()}};
  if (name == "no score any more")
    return {Version{.text = wider_ranker(), .package = shop}, {.text = without_score(), .package = shop}};
  return {Version{small_ranker(1), stateless}, {wider_ranker(), stateless}};
}

TEST_CASE("after a kill at any step a package is the old model or the new one, and the next run cleans up") {
  const std::string name = GENERATE("the first model", "other weights and long expressions", "another format",
                                    "other fields", "no score any more", "stateless");
  const auto [earlier, later] = replacement(name);
  const KilledFolder old_one;
  const KilledFolder new_one;
  if (earlier) old_one.install(*earlier);
  new_one.install(later);
  const auto old_model = old_one.model();
  const auto new_model = new_one.model();
  REQUIRE(new_model.second.ends_with("no error"));

  std::set<bool> outcomes;
  for (int call = 1;; ++call) {
    CAPTURE(name, call);
    const KilledFolder killed;
    if (earlier) killed.install(*earlier);
    if (!killed.is_killed_at(call, later)) break;
    const bool is_new = killed.model() == new_model;
    if (!is_new) REQUIRE(killed.model() == old_model);
    outcomes.insert(is_new);

    // The user may go on, or back.
    const bool goes_back = earlier && call % 2 == 0;
    killed.install(goes_back ? *earlier : later);
    REQUIRE(killed.files() == (goes_back ? old_one : new_one).files());
  }
  CHECK(outcomes.size() == 2);
}

TEST_CASE("a run that is killed while it cleans up after another leaves a whole model too") {
  const std::vector<Version> versions{{small_ranker()}, {wider_ranker()}, {without_score()}};
  std::vector<std::pair<Files, std::string>> models;
  Files last;
  for (const Version& version : versions) {
    const KilledFolder whole;
    whole.install(version);
    models.push_back(whole.model());
    last = whole.files();
  }
  // Each round starts from what all the earlier ones have left, so late kills come before early ones too.
  const KilledFolder killed;
  killed.install(versions.front());
  for (std::size_t round = 0; round < 200; ++round) {
    CAPTURE(round);
    const auto before = killed.model();
    killed.is_killed_at(1 + static_cast<int>(round * 37 % 100), versions[round % 3]);
    if (killed.model() != before) REQUIRE(killed.model() == models[round % 3]);
  }
  killed.install(versions.back());
  CHECK(killed.files() == last);
}

TEST_CASE("where folders cannot be exchanged, a kill never leaves a profile with another model's schema") {
  const Version earlier{small_ranker()};
  const Version later{wider_ranker()};
  const KilledFolder new_one;
  new_one.install(later);
  can_exchange_folders = false;
  for (int call = 1;; ++call) {
    CAPTURE(call);
    const KilledFolder killed;
    killed.install(earlier);
    const auto old_model = killed.model();
    const bool was_killed = killed.is_killed_at(call, later);
    if (killed.files().contains("schemas/m/m.profile"))
      CHECK((killed.model() == old_model || killed.model() == new_one.model()));
    killed.install(later);
    CHECK(killed.files() == new_one.files());
    if (!was_killed) break;
  }
  can_exchange_folders = true;
}

}  // namespace
}  // namespace onnx2expr::testing

// These take the place of the C library's, for the code under test.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
using onnx2expr::testing::counted;

int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) noexcept {
  if (onnx2expr::testing::can_exchange_folders)
    return counted(SYS_renameat2, from_folder, from, to_folder, to, flags);
  errno = EINVAL;
  return -1;
}
int rename(const char* from, const char* to) noexcept {
  return counted(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}
int link(const char* from, const char* to) noexcept {
  return counted(SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0);
}
int mkdir(const char* path, mode_t mode) noexcept { return counted(SYS_mkdirat, AT_FDCWD, path, mode); }
int rmdir(const char* path) noexcept { return counted(SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR); }
int unlinkat(int folder, const char* path, int flags) noexcept {
  return counted(SYS_unlinkat, folder, path, flags);
}
// A kill loses nothing that was written, so these tests need not wait for the disk.
int fsync(int descriptor) { return counted(SYS_fcntl, descriptor, F_GETFD) < 0 ? -1 : 0; }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
