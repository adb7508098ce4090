#include "io/guard.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>

#include "io/system.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

namespace fs = std::filesystem;

constexpr std::array kSchemaFolders{"schemas", "searchdefinitions"};
/// Deployment refuses a stray file in Vespa's folders, and `eval` would take one in ours for a model.
constexpr auto kReservedFolders =
    std::to_array<std::string_view>({"components", "constants", "onnx2expr", "page-templates", "rules",
                                     "schemas", "searchdefinitions", "security"});
constexpr auto kSchemaExtensions = std::to_array<std::string_view>({".sd", ".profile", ".expression"});

/// Empty if there is no such folder.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    entries.push_back(entry->path());
  return entries;
}

std::optional<std::pair<std::uint64_t, std::uint64_t>> identity_of(const std::string& file) {
  struct stat status{};
  // A terminal may well be both read and written.
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

bool is_schema_file(const fs::path& file) {
  return std::ranges::contains(kSchemaExtensions, file.extension().native());
}

bool is_application(const fs::path& folder) {
  if (std::error_code error; fs::exists(folder / "services.xml", error)) return true;
  const auto holds_schema_file = [](const fs::path& entry) {
    return is_schema_file(entry) || std::ranges::any_of(entries_of(entry), is_schema_file);
  };
  return std::ranges::any_of(kSchemaFolders, [&](const char* name) {
    return std::ranges::any_of(entries_of(folder / name), holds_schema_file);
  });
}

std::string start_of(const std::string& file) {
  std::string start(4096, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.read(start.data(), std::ssize(start));
  start.resize(static_cast<std::size_t>(stream.gcount()));
  return start;
}

/// An application may hold the file itself, a link to it, or a link to its folder.
std::set<fs::path> places_of(const std::string& file) {
  std::error_code ignored;
  const fs::path spelled = fs::absolute(file, ignored);
  return {destination_of(file), fs::weakly_canonical(spelled.parent_path(), ignored) / spelled.filename(),
          spelled.lexically_normal()};
}

}  // namespace

Guard::Guard(const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    add_input(input);
    add_data_folder(input);
    for (const fs::path& entry : entries_of(input)) {
      if (entry.filename().native().starts_with("test_data_set_")) add_data_folder(entry);
    }
  }
}

void Guard::add_input(const std::string& file) {
  if (const auto identity = identity_of(file)) inputs_.emplace(*identity, file);
}

void Guard::add_data_folder(const std::string& folder) {
  for (const fs::path& file : entries_of(folder)) {
    const std::string extension = lower_case(file.extension().native());
    if (extension == ".npy" || extension == ".pb") add_input(file);
  }
}

void Guard::add_application(const std::string& folder) { application_ = folder; }

void Guard::require_no_input(const std::string& file) const {
  const auto identity = identity_of(file);
  if (!identity || !inputs_.contains(*identity)) return;
  throw RefusedOutput(
      text("writing {} would replace an input, {}; choose another path", file, inputs_.at(*identity)));
}

void Guard::require_free(const std::string& file, const OutputRecognizer& is_earlier_output) const {
  require_no_input(file);
  const std::string start = identity_of(destination_of(file)) ? start_of(file) : "";
  const bool loses_nothing = start.empty() || (is_earlier_output && is_earlier_output(start));
  for (const fs::path& place : places_of(file)) {
    if (is_schema_file(place) || place.filename() == "services.xml")
      throw RefusedOutput(text("{} names a file of a Vespa application; choose another path", file));
    for (fs::path inner = place; inner.has_relative_path(); inner = inner.parent_path()) {
      const fs::path folder = inner.parent_path();
      const bool is_reserved =
          inner != place && std::ranges::contains(kReservedFolders, inner.filename().native());
      if ((loses_nothing && !is_reserved) || (folder != application_ && !is_application(folder))) continue;
      throw RefusedOutput(text("{} is in {}the application {}{}; choose another path", file,
                               is_reserved ? text("the folder {}/ of ", inner.filename().native()) : "",
                               folder.native(),
                               is_reserved ? "" : ", and is no earlier output of this kind"));
    }
  }
}

}  // namespace onnx2expr::io
