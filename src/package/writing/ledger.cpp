#include "package/writing/ledger.hpp"

#include <sstream>

#include "io/checksum.hpp"
#include "io/files.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::package {
namespace {

constexpr std::string_view kOriginMarker = "from:";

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

}  // namespace onnx2expr::package
