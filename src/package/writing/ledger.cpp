#include "package/writing/ledger.hpp"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "io/checksum.hpp"
#include "io/files.hpp"
#include "ir/words.hpp"
#include "package/paths.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::package {
namespace {

constexpr std::string_view kOriginMarker = "from:";

std::vector<std::string> referring_files(const std::string& directory, const Ledger& replaced) {
  std::vector<std::string> files = io::list_files(directory, kModelsFolder, ".model");
  for (const char* folder : {kSchemasFolder, "searchdefinitions"}) {
    for (const char* extension : {".sd", ".profile"})
      files.append_range(io::list_files(directory, folder, extension));
  }
  std::erase_if(files, [&](const std::string& file) {
    // An editor's lock is a link that leads nowhere.
    std::error_code ignored;
    return (replaced.lists(file) && !file.ends_with(".sd")) ||
           !std::filesystem::is_regular_file(io::path_in(directory, file), ignored);
  });
  return files;
}

/// Removes the first run of the letters of a path from `source`, and gives it without a leading "./" or
/// "../".
std::string_view take_path(std::string_view& source) {
  const auto is_in_path = [](char letter) {
    return ir::is_word_letter(letter) || letter == '.' || letter == '/' || letter == '-';
  };
  const auto* const start = std::ranges::find_if(source, ir::is_word_letter);
  const auto* const end = std::find_if_not(start, source.end(), is_in_path);
  source = {end, source.end()};
  return {start, end};
}

}  // namespace

std::string file_checksum(const std::string& path, const io::Content& content) {
  if (path.ends_with(".tbf") || path.ends_with(".lz4")) return io::checksum_of(content);
  return io::checksum_of([&](const io::Sink& sink) {
    content([&](std::string_view piece) {
      for (std::size_t end = piece.find('\r'); end != std::string_view::npos; end = piece.find('\r')) {
        sink(piece.substr(0, end));
        piece.remove_prefix(end + 1);
      }
      sink(piece);
    });
  });
}

Ledger Ledger::read(const std::string& directory, const std::string& path) {
  Ledger ledger;
  if (!io::exists_in(directory, path)) return ledger;
  std::istringstream lines(io::read_from(directory, path));
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (line.starts_with(kOriginMarker)) {
      ledger.origins.insert(line.substr(kOriginMarker.size()));
    } else if (const std::size_t gap = line.find("  "); gap != std::string::npos) {
      ledger.checksums[line.substr(gap + 2)].insert(line.substr(0, gap));
    }
  }
  return ledger;
}

void Ledger::add(const Ledger& other) {
  for (const auto& [path, listed] : other.checksums) checksums[path].insert_range(listed);
  origins.insert_range(other.origins);
}

void Ledger::keep(const std::string& path, const Ledger& earlier) {
  if (earlier.lists(path)) checksums[path] = earlier.checksums.at(path);
}

bool Ledger::is_unchanged(const std::string& directory, const std::string& path) const {
  return lists(path) && io::exists_in(directory, path) &&
         checksums.at(path).contains(file_checksum(path, io::content_in(directory, path)));
}

std::string Ledger::text() const {
  std::string lines;
  for (const auto& [path, listed] : checksums) {
    for (const std::string& checksum : listed) lines += onnx2expr::text("{}  {}\n", checksum, path);
  }
  for (const std::string& origin : origins) lines += onnx2expr::text("{}{}\n", kOriginMarker, origin);
  return lines;
}

// A plain search for words: a file of another schema need not parse, and a match too many only keeps a file.
std::set<std::string> files_in_use(const std::string& directory, const std::vector<std::string>& paths,
                                   const Ledger& replaced) {
  // A reference starts at the package's root, or inside schemas/ or models/. It may leave out ".expression".
  std::map<std::string, std::string, std::less<>> by_spelling;
  for (const std::string& path : paths) {
    for (const std::string& spelling : {path, path.substr(path.find('/') + 1)}) {
      by_spelling[spelling] = path;
      if (path.ends_with(".expression")) by_spelling[spelling.substr(0, spelling.rfind('.'))] = path;
    }
  }
  std::set<std::string> used;
  for (const std::string& file : referring_files(directory, replaced)) {
    const std::string source = io::read_from(directory, file);
    for (std::string_view rest = source; !rest.empty();) {
      if (const auto found = by_spelling.find(take_path(rest)); found != by_spelling.end())
        used.insert(found->second);
    }
  }
  return used;
}

}  // namespace onnx2expr::package
