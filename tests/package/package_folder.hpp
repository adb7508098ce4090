#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <filesystem>

#include "package/programs.hpp"
#include "package/writing/package.hpp"
#include "support/files.hpp"

namespace onnx2expr::testing {

using Files = std::map<std::string, std::string>;
using Paths = std::vector<std::string>;

/// An application's folder, with short ways to compile into it.
class PackageFolder {
 public:
  /// The profile, with the notes of writing it among its own.
  RankProfile compile(const ProgramText& text, const ProfileOptions& options = {.name = "m"},
                      PackageOptions package = {}) const {
    package.directory = folder.path();
    RankProfile profile = package::emit(text.program, options, package).profile;
    for (const std::string& note : package::write_package(profile, package)) profile.notes.push_back(note);
    return profile;
  }

  /// The error, which must have left every file as it was.
  std::string refusal(const ProgramText& text, const ProfileOptions& options = {.name = "m"},
                      const PackageOptions& package = {}) const {
    const Files before = files();
    std::string error = error_of([&] { compile(text, options, package); });
    CHECK(files() == before);
    return error;
  }

  /// An empty folder counts too.
  Files files() const {
    Files contents;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path())) {
      if (entry.is_directory() && !std::filesystem::is_empty(entry)) continue;
      contents[entry.path().lexically_relative(folder.path())] =
          entry.is_regular_file() ? read_file(entry.path()) : "";
    }
    return contents;
  }

  Paths paths() const {
    Paths found;
    for (const auto& [path, content] : files()) found.push_back(path);
    return found;
  }

  /// Those that start and end so.
  Paths paths(std::string_view start, std::string_view end = "") const {
    Paths found = paths();
    std::erase_if(found,
                  [&](const std::string& path) { return !path.starts_with(start) || !path.ends_with(end); });
    return found;
  }

  TemporaryFolder folder;
};

/// Long enough for a file of its own.
inline ProgramText long_sum(int terms = 200) {
  ProgramText text;
  text.input("a", "double").let("sum", "a");
  for (int term = 2; term < terms; ++term) text.let("sum", "sum + sin(a * " + std::to_string(term) + ")");
  return text.score("sum");
}

/// Runs `action` in a process of its own, and gives its wait status.
inline int status_of(const std::function<void()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    // Catch2 has handlers for these.
    std::signal(SIGINT, SIG_DFL);
    std::signal(SIGTERM, SIG_DFL);
    _exit(error_of(action) == "no error" ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace onnx2expr::testing
